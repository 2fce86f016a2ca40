# Installing from the npm registry. Nothing can be published.
version: 1
name: npm

egress:
  - {host: [registry.npmjs.org, registry.yarnpkg.com], ports: [443], methods: [GET, HEAD]}
  # Audits.
  - {host: [registry.npmjs.org, registry.yarnpkg.com], ports: [443], methods: [POST], paths: ["/-/npm/v1/security/**"]}
