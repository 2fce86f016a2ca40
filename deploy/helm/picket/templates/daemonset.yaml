apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  {{- include "picket.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "picket.labels" . | nindent 6 }}
  # A node has one agent at a time. The kernel enforces in between.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}
  template:
    metadata:
      labels:
        {{- include "picket.labels" . | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "picket.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      hostPID: true
      initContainers:
        - name: node
          {{- include "picket.image" . | nindent 10 }}
          command: [picket-node, install]
          env:
            - {name: HOOK_RUNTIMES, value: {{ join " " .Values.hook.runtimes | quote }}}
            - {name: CONTAINERD_CONFIG, value: {{ quote .Values.hook.containerdConfig }}}
            - {name: RESTART_COMMAND, value: {{ quote .Values.hook.restartCommand }}}
          resources: {{ toJson .Values.resources }}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
      containers:
        - name: agent
          {{- include "picket.image" . | nindent 10 }}
          command: [nsenter, --target=1, --cgroup, --, picket, agent]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports: [{name: metrics, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 6, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 10}
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN  # BPF, and pods' network namespaces
                - NET_ADMIN  # cgroup hooks, and a gateway's sockets
                - NET_RAW
                - SYS_PTRACE  # containers' files and processes, in /proc
                - DAC_READ_SEARCH
                - KILL
                - SETUID  # a gateway's own user
                - SETGID
                - SYS_NICE  # to keep ahead of a busy container
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: config, mountPath: /etc/picket, readOnly: true}
            - {name: policies, mountPath: /etc/picket-policies, readOnly: true}
      volumes:
        - {name: state, hostPath: {path: /var/lib/picket, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - {name: policies, configMap: {name: {{ .Values.policiesConfigMap | default (printf "%s-policies" .Release.Name) }}}}
