{{- $nri := include "picket.nri" . }}
{{- $strategy := .Values.updateStrategy | default (dict "type" "RollingUpdate") }}
{{- if ne (dig "rollingUpdate" "maxSurge" 0 $strategy | toString | trimSuffix "%") "0" }}
{{- fail "updateStrategy cannot have maxSurge: a node has one agent at a time, and the kernel enforces in between" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  {{- include "picket.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "picket.selector" . | nindent 6 }}
  updateStrategy: {{ eq $strategy.type "OnDelete" | ternary (pick $strategy "type") $strategy | toJson }}
  template:
    metadata:
      labels: {{ include "picket.withLabels" (list . (merge (include "picket.selector" . | fromYaml) (.Values.podLabels | default dict))) }}
      annotations:
        {{- merge (dict "checksum/config" (include "picket.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ .Values.affinity | default dict | toJson }}
      hostPID: true
      initContainers:
        - name: node
          {{- include "picket.image" . | nindent 10 }}
          command: [picket-node, install]
          env:
            - {name: NRI_SOCKET, value: "{{ with $nri }}/run/nri/{{ base . }}{{ end }}"}
            - {name: HOOK_RUNTIMES, value: {{ join " " .Values.hook.runtimes | quote }}}
            - {name: CONTAINERD_CONFIG, value: {{ quote .Values.hook.containerdConfig }}}
            - {name: RESTART_COMMAND, value: {{ quote .Values.hook.restartCommand }}}
            {{- include "picket.env" . | nindent 12 }}
          envFrom: {{ include "picket.envFrom" . }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            privileged: true
            {{- with .Values.seLinuxOptions }}
            seLinuxOptions: {{ toJson . }}
            {{- end }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket, mountPropagation: Bidirectional}
            # An uninstall runs one last agent here, to send the ends of the trails.
            - {name: config, mountPath: /etc/picket-agent, readOnly: true}
            {{- include "picket.mounts" . | nindent 12 }}
      containers:
        - name: agent
          {{- include "picket.image" . | nindent 10 }}
          command: [nsenter, --target=1, --cgroup, --, picket, agent]
          env:
            {{- include "picket.env" . | nindent 12 }}
          envFrom: {{ include "picket.envFrom" . }}
          ports: [{name: metrics, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 6, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 10}
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Unconfined}
            {{- with .Values.seLinuxOptions }}
            seLinuxOptions: {{ toJson . }}
            {{- end }}
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN  # BPF, and pods' network namespaces
                - NET_ADMIN  # cgroup hooks, and a gateway's sockets
                - NET_RAW
                - SYS_PTRACE  # containers' files and processes, in /proc
                - DAC_READ_SEARCH
                - DAC_OVERRIDE  # the NRI plugin's cgroup, under a root without write permission
                - KILL
                - SETUID  # a gateway's own user
                - SETGID
                - SYS_NICE  # to keep ahead of a busy container
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket}
            - {name: config, mountPath: /etc/picket, readOnly: true}
            {{- include "picket.mounts" . | nindent 12 }}
      volumes:
        {{- if $nri }}
        - {name: nri, hostPath: {path: {{ dir $nri | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- range $i, $name := .Values.fileSecrets }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $name }}}}
        {{- end }}
        - {name: state, hostPath: {path: /var/lib/picket, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - {name: policies, configMap: {name: {{ .Values.policiesConfigMap | default (printf "%s-policies" .Release.Name) }}}}
