apiVersion: v2
name: picket
description: Guards the pods that policies select, with eBPF, and keeps a signed trail of each.
version: 0.2.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
