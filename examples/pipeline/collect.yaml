version: 1
egress:
  - {host: example.com, ports: [443], methods: [GET]}
