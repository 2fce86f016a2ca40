{{- if and (dig "resourceQuota" "enabled" true .Values.AsMap) (hasPrefix "system-" .Values.priorityClassName) }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ .Release.Name }}
  {{- include "picket.metadata" . | nindent 2 }}
spec:
  hard: {pods: 100k}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}]
{{- end }}
