{{- define "picket.labels" -}}
app.kubernetes.io/name: picket
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "picket.metadata" -}}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "picket.labels" . | nindent 2 }}
{{- end }}

{{- define "picket.image" -}}
image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "picket.config" -}}
{{- $exempt := append .Values.exempt (printf "%s/%s-*" .Release.Namespace .Release.Name) }}
{{- $containers := dict "policies" "/etc/picket-policies" "exempt" $exempt "wait" .Values.hook.wait "kubernetes" dict }}
{{- /* Helm reads the key `on` as true. */}}
{{- merge (dict "metrics" ":9464" "containers" $containers) .Values.agent | toYaml | replace "\"true\":" "\"on\":" }}
{{- end }}
