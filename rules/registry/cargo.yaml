# Fetching crates, through the sparse index. Nothing can be published.
version: 1
name: cargo

egress:
  - {host: [index.crates.io, static.crates.io, crates.io], ports: [443], methods: [GET, HEAD]}
