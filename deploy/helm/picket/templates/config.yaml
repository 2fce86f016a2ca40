apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  {{- include "picket.metadata" . | nindent 2 }}
data:
  agent.yaml: |
    {{- include "picket.config" . | nindent 4 }}
{{- if not .Values.policiesConfigMap }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-policies
  {{- include "picket.metadata" . | nindent 2 }}
data:
  {{- range $name, $policy := .Values.policies | default (dict "agents.yaml" "select: {labels: {picket: guard}}") }}
  {{ $name }}: |
    {{- $policy | nindent 4 }}
  {{- end }}
{{- end }}
