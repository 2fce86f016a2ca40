{{- if include "picket.hasResources" . }}
{{- $name := printf "%s-status" .Release.Name }}
{{- $selector := dict "app.kubernetes.io/name" "picket-status" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  {{- include "picket.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{ include "picket.labels" . }}
rules:
  - {apiGroups: [picket.dev], resources: [clusterpicketpolicies, picketpolicies], verbs: [list]}
  - {apiGroups: [picket.dev], resources: [clusterpicketpolicies/status, picketpolicies/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{ include "picket.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  {{- include "picket.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  {{- include "picket.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{- include "picket.metadata" . | nindent 2 }}
spec:
  selector: {matchLabels: {{ toJson $selector }}}
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {{ include "picket.withLabels" (list . (merge (deepCopy $selector) (.Values.podLabels | default dict))) }}
    spec:
      serviceAccountName: {{ $name }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      terminationGracePeriodSeconds: 1
      containers:
        - name: status
          {{- include "picket.image" . | nindent 10 }}
          command:
            - picket
            - --policy-status
            - /api/v1/namespaces/{{ .Release.Namespace }}/pods?labelSelector={{ printf "app.kubernetes.io/name=picket,app.kubernetes.io/instance=%s" .Release.Name | urlquery }}
          args: {{ include "picket.exempt" . }}
          resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: "1", memory: 512Mi}}
          securityContext:
            {{- include "picket.unprivileged" . | nindent 12 }}
{{- end }}
