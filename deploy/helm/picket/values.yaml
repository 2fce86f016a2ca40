image:
  repository: picket  # push the archive from scripts/build-image to a registry of yours
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each policy's text, by file name. With none, the baseline guards pods that have the label picket=guard.
policies: {}
# A ConfigMap of your own, in place of those.
policiesConfigMap: ""

# NAMESPACE/POD globs that no policy can select. The agent's own pods are added.
exempt: [kube-system/*]

hook:
  runtimes: [runc]  # containerd's; with none, containerd is left alone and pods are bound as they are found
  wait: 20s  # how long a selected pod's start waits for an absent agent
  containerdConfig: /etc/containerd/config.toml
  restartCommand: systemctl restart containerd

# More of the agent's configuration: hooks, policy, retention, outputs.
agent:
  outputs: {stdout: violations}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: "2", memory: 512Mi}
priorityClassName: system-node-critical
nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
tolerations: [{operator: Exists}]
podAnnotations: {}

# These two need the Prometheus Operator.
podMonitor: {enabled: false, labels: {}}
alerts: {enabled: false, labels: {}}
# A ConfigMap for Grafana's sidecar.
dashboards: {enabled: true, labels: {grafana_dashboard: "1"}}
