# Loops that will not end by themselves. Each freezes the sandbox, for a person to look at.
version: 1
name: runaway

rules:
  - id: runaway-shells
    on: exec
    match:
      program: [sh, bash, dash, zsh]
    rate: {count: 10000, per: 10s}
    action: freeze
    severity: medium
    tags: [attack.t1499]
    reason: Shells are starting faster than any build starts them.
    examples:
      hit: [sh -c true]
      miss: [ls]

  - id: runaway-connections
    on: connect
    match:
      outside: true
    rate: {count: 3000, per: 1m}
    action: freeze
    severity: medium
    tags: [attack.t1498]
    reason: This many connections is a flood, or a retry without a pause.
    examples:
      hit: ["example.com:443"]
      miss: ["localhost:80"]

  - id: runaway-lookups
    on: dns
    except: [{host: localhost}]
    rate: {count: 5000, per: 1m}
    action: freeze
    severity: medium
    tags: [attack.t1498]
    reason: This many look-ups is a scan, or a tunnel.
    examples:
      hit: [example.com]
      miss: [localhost]

  - id: runaway-files
    on: file
    match:
      access: create
    rate: {count: 500000, per: 1m}
    action: freeze
    severity: medium
    tags: [attack.t1499.001]
    reason: Files are being made faster than any install makes them.
    examples:
      hit: [{path: a, access: create}]
      miss: [{path: a, access: read}]

  - id: runaway-pushes
    on: exec
    match: {program: git, subcommand: push}
    rate: {count: 30, per: 10m}
    action: freeze
    severity: medium
    tags: [attack.t1496]
    reason: Each push may start a paid run of CI.
    examples:
      hit: [git push]
      miss: [git stash push, git commit -m push]
