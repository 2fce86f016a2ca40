# Fetching Go modules through the public proxy, with their checksums.
version: 1
name: go

egress:
  - {host: [proxy.golang.org, sum.golang.org], ports: [443], methods: [GET, HEAD]}
  # The proxy redirects large modules there.
  - {host: storage.googleapis.com, ports: [443], methods: [GET, HEAD], paths: ["/proxy-golang-org-prod/**"]}
