# Made from the chart by scripts/render-manifests. Set the image and the policies, then apply it.
apiVersion: v1
kind: Namespace
metadata:
  name: picket
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: picket
  namespace: picket
  labels:
    app.kubernetes.io/name: picket
    app.kubernetes.io/instance: picket
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: picket
  namespace: picket
  labels:
    app.kubernetes.io/name: picket
    app.kubernetes.io/instance: picket
data:
  agent.yaml: |
    containers:
      exempt:
      - kube-system/*
      - picket/picket-*
      kubernetes: {}
      policies: /etc/picket-policies
      wait: 20s
    metrics: :9464
    outputs:
      stdout: violations
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: picket-policies
  namespace: picket
  labels:
    app.kubernetes.io/name: picket
    app.kubernetes.io/instance: picket
data:
  agents.yaml: |
    select: {labels: {picket: guard}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picket
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: picket
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: picket}
subjects: [{kind: ServiceAccount, name: picket, namespace: picket}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: picket
  namespace: picket
  labels:
    app.kubernetes.io/name: picket
    app.kubernetes.io/instance: picket
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: picket
      app.kubernetes.io/instance: picket
  # A node has one agent at a time. The kernel enforces in between.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: picket
        app.kubernetes.io/instance: picket
      annotations:
        checksum/config: 2f5d361d796ebc847dc7cabfb86225f210e248226301c0447e8a815ce281907d
    spec:
      serviceAccountName: picket
      priorityClassName: "system-node-critical"
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      hostPID: true
      initContainers:
        - name: node
          image: picket:0.1.0
          imagePullPolicy: IfNotPresent
          command: [picket-node, install]
          env:
            - {name: HOOK_RUNTIMES, value: "runc"}
            - {name: CONTAINERD_CONFIG, value: "/etc/containerd/config.toml"}
            - {name: RESTART_COMMAND, value: "systemctl restart containerd"}
          resources: {"limits":{"cpu":"2","memory":"512Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
      containers:
        - name: agent
          image: picket:0.1.0
          imagePullPolicy: IfNotPresent
          command: [nsenter, --target=1, --cgroup, --, picket, agent]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports: [{name: metrics, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 6, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 10}
          resources: {"limits":{"cpu":"2","memory":"512Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}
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
        - {name: config, configMap: {name: picket}}
        - {name: policies, configMap: {name: picket-policies}}
