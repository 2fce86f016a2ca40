{{- /* Values that an earlier chart lacked are read with defaults, for `helm upgrade --reuse-values`. */}}

{{- define "picket.selector" -}}
app.kubernetes.io/name: picket
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- /* Takes the chart's context, and labels that come before the user's. */}}
{{- define "picket.withLabels" -}}
{{- merge (deepCopy (index . 1 | default dict)) ((index . 0).Values.labels | default dict) | toJson }}
{{- end }}

{{- define "picket.labels" -}}
{{- include "picket.withLabels" (list . (include "picket.selector" . | fromYaml)) }}
{{- end }}

{{- define "picket.metadata" -}}
namespace: {{ .Release.Namespace }}
labels: {{ include "picket.labels" . }}
{{- end }}

{{- define "picket.image" -}}
{{- with .Values.image -}}
image: {{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- /* The node's path of the NRI socket, or nothing. */}}
{{- define "picket.nri" -}}
{{- if dig "nri" "enabled" true .Values.AsMap }}{{ dig "nri" "socket" "/var/run/nri/nri.sock" .Values.AsMap }}{{ end }}
{{- end }}

{{- define "picket.hasResources" -}}
{{- if dig "policyResources" "enabled" true .Values.AsMap }}true{{ end }}
{{- end }}

{{- define "picket.exempt" -}}
{{- append .Values.exempt (printf "%s/%s-*" .Release.Namespace .Release.Name) | toJson }}
{{- end }}

{{- define "picket.config" -}}
{{- $kubernetes := dict "resources" (eq (include "picket.hasResources" .) "true") }}
{{- $containers := dict "policies" "/etc/picket-policies" "wait" .Values.hook.wait "kubernetes" $kubernetes }}
{{- $_ := set $containers "exempt" (include "picket.exempt" . | fromJsonArray) }}
{{- with include "picket.nri" . }}{{ $_ := set $containers "nri" (printf "/run/nri/%s" (base .)) }}{{ end }}
{{- /* Helm reads the key `on` as true. */}}
{{- merge (dict "metrics" ":9464" "containers" $containers) .Values.agent | toYaml | replace "\"true\":" "\"on\":" }}
{{- end }}

{{- define "picket.unprivileged" -}}
runAsUser: 65534
runAsNonRoot: true
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
seccompProfile: {type: RuntimeDefault}
capabilities: {drop: [ALL]}
{{- end }}

{{- define "picket.env" -}}
- {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
{{- range .Values.extraEnv }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "picket.envFrom" -}}
[{{ range .Values.envSecrets }}{secretRef: {name: {{ quote . }}}}, {{ end }}]
{{- end }}

{{- define "picket.mounts" -}}
- {name: cgroups, mountPath: /sys/fs/cgroup}
- {name: policies, mountPath: /etc/picket-policies, readOnly: true}
{{- if include "picket.nri" . }}
- {name: nri, mountPath: /run/nri}
{{- end }}
{{- range $i, $name := .Values.fileSecrets }}
- {name: secret-{{ $i }}, mountPath: "/etc/picket-secrets/{{ $name }}", readOnly: true}
{{- end }}
{{- end }}
