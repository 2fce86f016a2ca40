{{- /* A pod cannot tell an uninstall from an upgrade, in which its pins and its hook must stay. */}}
{{- define "picket.uninstall" -}}
name: {{ .Release.Name }}-uninstall
namespace: {{ .Release.Namespace }}
labels: {{ include "picket.labels" . }}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "picket.uninstall" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "picket.uninstall" . | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ .Release.Name }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "picket.uninstall" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-uninstall}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}-uninstall, namespace: {{ .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "picket.uninstall" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  template:
    spec:
      serviceAccountName: {{ .Release.Name }}-uninstall
      restartPolicy: OnFailure
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: retire
          {{- include "picket.image" . | nindent 10 }}
          command: [picket-retire-nodes, {{ quote .Release.Namespace }}, {{ quote .Release.Name }}]
          resources: {limits: {memory: 64Mi}}
          securityContext:
            {{- include "picket.unprivileged" . | nindent 12 }}
