version: 1
egress:
  - {host: uploads.example.com, ports: [443], methods: [PUT]}
secrets:
  UPLOAD_TOKEN: {hosts: [uploads.example.com]}
