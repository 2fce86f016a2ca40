# Made from the chart by scripts/render-manifests. Set the image and the policies, then apply it.
apiVersion: v1
kind: Namespace
metadata:
  name: picket
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: picket
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
spec:
  hard: {pods: 100k}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: picket-status
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: picket
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: picket
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
data:
  agent.yaml: |
    containers:
      exempt:
      - kube-system/*
      - picket/picket-*
      kubernetes:
        resources: true
      nri: /run/nri/nri.sock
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
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
data:
  agents.yaml: |
    select: {labels: {picket: guard}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpicketpolicies.picket.dev
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
  # Removing a definition would delete every policy of its kind.
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: picket.dev
  scope: Cluster
  names: {kind: ClusterPicketPolicy, plural: clusterpicketpolicies, singular: clusterpicketpolicy, categories: [picket]}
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
      additionalPrinterColumns:
        - {name: Valid, type: boolean, jsonPath: .status.valid}
        - {name: Nodes, type: integer, jsonPath: .status.nodes, description: Those on which this version is in force}
        - {name: Agents, type: integer, jsonPath: .status.agents}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: picketpolicies.picket.dev
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
  # Removing a definition would delete every policy of its kind.
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: picket.dev
  scope: Namespaced
  names: {kind: PicketPolicy, plural: picketpolicies, singular: picketpolicy, categories: [picket]}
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
      additionalPrinterColumns:
        - {name: Valid, type: boolean, jsonPath: .status.valid}
        - {name: Nodes, type: integer, jsonPath: .status.nodes, description: Those on which this version is in force}
        - {name: Agents, type: integer, jsonPath: .status.agents}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: picketsteps.picket.dev
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
  # Removing a definition would delete every policy of its kind.
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: picket.dev
  scope: Namespaced
  names: {kind: PicketStep, plural: picketsteps, singular: picketstep, categories: [picket]}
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picket-admin
  labels: {"rbac.authorization.k8s.io/aggregate-to-admin":"true"}
rules:
  - {apiGroups: [picket.dev], resources: [picketpolicies], verbs: [get, list, watch, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picket-edit
  labels: {"rbac.authorization.k8s.io/aggregate-to-edit":"true"}
rules:
  - {apiGroups: [picket.dev], resources: [picketsteps], verbs: [get, list, watch, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picket-view
  labels: {"rbac.authorization.k8s.io/aggregate-to-view":"true"}
rules:
  - {apiGroups: [picket.dev], resources: [picketpolicies, picketsteps], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picket-status
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
rules:
  - {apiGroups: [picket.dev], resources: [clusterpicketpolicies, picketpolicies], verbs: [list]}
  - {apiGroups: [picket.dev], resources: [clusterpicketpolicies/status, picketpolicies/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [picket.dev], resources: [clusterpicketpolicies, picketpolicies, picketsteps], verbs: [list, watch]}
  - {apiGroups: [picket.dev], resources: [picketsteps/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: picket-status
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: picket-status}
subjects: [{kind: ServiceAccount, name: picket-status, namespace: picket}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: picket}
subjects: [{kind: ServiceAccount, name: picket, namespace: picket}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: picket-status
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: picket-status
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: picket-status}
subjects: [{kind: ServiceAccount, name: picket-status, namespace: picket}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: picket
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: picket
      app.kubernetes.io/instance: picket
  updateStrategy: {"rollingUpdate":{"maxUnavailable":1},"type":"RollingUpdate"}
  template:
    metadata:
      labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
      annotations:
        checksum/config: ce1f30433090980681e7133bc12aa5b7a62fdc5d2a025ccf839f47b4daec2d94
    spec:
      serviceAccountName: picket
      priorityClassName: "system-node-critical"
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      affinity: {}
      hostPID: true
      initContainers:
        - name: node
          image: picket:0.1.0
          imagePullPolicy: IfNotPresent
          command: [picket-node, install]
          env:
            - {name: NRI_SOCKET, value: "/run/nri/nri.sock"}
            - {name: HOOK_RUNTIMES, value: "runc"}
            - {name: CONTAINERD_CONFIG, value: "/etc/containerd/config.toml"}
            - {name: RESTART_COMMAND, value: "systemctl restart containerd"}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          envFrom: []
          resources: {"limits":{"cpu":"2","memory":"512Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}
          securityContext:
            privileged: true
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket, mountPropagation: Bidirectional}
            # An uninstall runs one last agent here, to send the ends of the trails.
            - {name: config, mountPath: /etc/picket-agent, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: policies, mountPath: /etc/picket-policies, readOnly: true}
            - {name: nri, mountPath: /run/nri}
      containers:
        - name: agent
          image: picket:0.1.0
          imagePullPolicy: IfNotPresent
          command: [nsenter, --target=1, --cgroup, --, picket, agent]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          envFrom: []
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
                - DAC_OVERRIDE  # the NRI plugin's cgroup, under a root without write permission
                - KILL
                - SETUID  # a gateway's own user
                - SETGID
                - SYS_NICE  # to keep ahead of a busy container
          volumeMounts:
            - {name: state, mountPath: /var/lib/picket}
            - {name: config, mountPath: /etc/picket, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: policies, mountPath: /etc/picket-policies, readOnly: true}
            - {name: nri, mountPath: /run/nri}
      volumes:
        - {name: nri, hostPath: {path: "/var/run/nri", type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/picket, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: config, configMap: {name: picket}}
        - {name: policies, configMap: {name: picket-policies}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: picket-status
  namespace: picket
  labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket"}
spec:
  selector: {matchLabels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket-status"}}
  strategy: {type: Recreate}
  template:
    metadata:
      labels: {"app.kubernetes.io/instance":"picket","app.kubernetes.io/name":"picket-status"}
    spec:
      serviceAccountName: picket-status
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux"}
      terminationGracePeriodSeconds: 1
      containers:
        - name: status
          image: picket:0.1.0
          imagePullPolicy: IfNotPresent
          command:
            - picket
            - --policy-status
            - /api/v1/namespaces/picket/pods?labelSelector=app.kubernetes.io%2Fname%3Dpicket%2Capp.kubernetes.io%2Finstance%3Dpicket
          args: ["kube-system/*","picket/picket-*"]
          resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: "1", memory: 512Mi}}
          securityContext:
            runAsUser: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
