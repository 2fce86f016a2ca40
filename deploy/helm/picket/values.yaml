image:
  repository: picket  # push the archive from scripts/build-image to a registry of yours
  tag: ""  # the chart's appVersion
  digest: ""  # as sha256:..., in place of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each policy's text, by file name. With none, the baseline guards pods that have the label picket=guard.
policies: {}
# A ConfigMap of your own, in place of those.
policiesConfigMap: ""
# Policies as resources, and pipelines. Only one release in a cluster can install their definitions.
policyResources: {enabled: true, installCrds: true}

# NAMESPACE/POD globs that no policy can select. The agent's own pods are added.
exempt: [kube-system/*]

nri:
  enabled: true
  socket: /var/run/nri/nri.sock

# For nodes whose runtime does not answer there.
hook:
  runtimes: [runc]  # containerd's; with none, containerd is left alone and pods are bound as they are found
  wait: 20s  # how long a selected pod's start waits for an absent agent
  containerdConfig: /etc/containerd/config.toml
  restartCommand: systemctl restart containerd

# More of the agent's configuration: hooks, policy, retention, outputs.
agent:
  outputs: {stdout: violations}
# An output's URL and headers can name these variables, as ${NAME}.
extraEnv: []
envSecrets: []  # Secrets whose keys all become variables
fileSecrets: []  # Secrets to mount at /etc/picket-secrets/NAME, for an output's ca, cert and key

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: "2", memory: 512Mi}
priorityClassName: system-node-critical
resourceQuota: {enabled: true}  # GKE admits a system priority class only under a quota
updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
tolerations: [{operator: Exists}]
affinity: {}
seLinuxOptions: {}  # {type: super_t} on Bottlerocket, {type: spc_t} where SELinux enforces otherwise
labels: {}  # on every object
podLabels: {}
podAnnotations: {}

# These two need the Prometheus Operator.
podMonitor: {enabled: false, labels: {}}
alerts: {enabled: false, labels: {}}
# A ConfigMap for Grafana's sidecar.
dashboards: {enabled: true, labels: {grafana_dashboard: "1"}}
