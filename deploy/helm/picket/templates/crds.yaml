{{- /* They are templates, since an upgrade would not install the folder crds/. */}}
{{- if and (include "picket.hasResources" .) (dig "policyResources" "installCrds" true .Values.AsMap) }}
{{- range $kind, $plural := dict "ClusterPicketPolicy" "clusterpicketpolicies" "PicketPolicy" "picketpolicies" "PicketStep" "picketsteps" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $plural }}.picket.dev
  labels: {{ include "picket.labels" $ }}
  # Removing a definition would delete every policy of its kind.
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: picket.dev
  scope: {{ hasPrefix "Cluster" $kind | ternary "Cluster" "Namespaced" }}
  names: {kind: {{ $kind }}, plural: {{ $plural }}, singular: {{ lower $kind }}, categories: [picket]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            # Picket judges it whole. A schema would drop a misspelt key without a word.
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
      {{- if ne $kind "PicketStep" }}
      additionalPrinterColumns:
        - {name: Valid, type: boolean, jsonPath: .status.valid}
        - {name: Nodes, type: integer, jsonPath: .status.nodes, description: Those on which this version is in force}
        - {name: Agents, type: integer, jsonPath: .status.agents}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
      {{- end }}
{{- end }}
{{- $write := "[get, list, watch, create, update, patch, delete]" }}
{{- range $role, $rule := dict "view" "[picketpolicies, picketsteps], verbs: [get, list, watch]" "edit" (print "[picketsteps], verbs: " $write) "admin" (print "[picketpolicies], verbs: " $write) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels: {{ include "picket.withLabels" (list $ (dict (print "rbac.authorization.k8s.io/aggregate-to-" $role) "true")) }}
rules:
  - {apiGroups: [picket.dev], resources: {{ $rule }}}
{{- end }}
{{- end }}
