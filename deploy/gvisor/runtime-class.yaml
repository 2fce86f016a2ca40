apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: gvisor-picket
handler: runsc-picket
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: gvisor-picket-offline
handler: runsc-picket-offline
