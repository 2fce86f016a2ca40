# Fetching Debian's packages. Installing them takes a microVM with --root.
version: 1
name: debian

egress:
  - {host: [deb.debian.org, security.debian.org], methods: [GET, HEAD]}
