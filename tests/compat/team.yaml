# Every key of policy format 1 that a run can have.
version: 1
name: team
extends: [./rules.yaml, "picket:trifecta"]
disable: [runaway-execs]
exceptions: {no-uname: [{parent: /usr/bin/make}]}
mode: enforce
sandbox:
  tier: container
  workspace: review
  mounts: [{path: ~/.nvm, access: read, optional: true}]
  env: [LANG, {CI: "true"}, {TOOL_HOME: "${home}/.tool"}]
  etc: {tool/config: "updates = false"}
  state: [~/.tool]
  protect_git: true
  nested_namespaces: false
limits: {timeout: 30m, cpu_time: 1h, memory: 4GiB, cpus: 2, pids: 512, disk: 10GiB, upload: 50MiB}
egress:
  - {host: api.example.com, model: true}
  - "*.example.org"
  - {host: git.example.com, ports: [22, 443]}
  - {host: code.example.com, methods: [GET], paths: ["/repos/acme/**"]}
  - {cidr: 192.0.2.0/24, ports: [5432]}
secrets:
  API_KEY: {hosts: [api.example.com], optional: true}
  TOKEN: {hosts: [code.example.com], from: {file: ~/.config/token}, optional: true}
lists: {shells: [sh, bash]}
rules:
  - id: no-force-push
    on: exec
    match: {program: git, args: {all: [push, [-f, --force]]}}
    action: deny
    severity: high
    reason: Open a pull request instead.
    title: Forced push
    author: The team
    tags: [git]
    examples: {hit: [git push -f origin main], miss: [git push origin main]}
  - {id: storm, on: exec, match: {program: $shells}, rate: {count: 2000, per: 10s}, action: freeze}
  - {id: piped, on: exec, match: {program: $shells, stdin: pipe, written: false, command: "sh*"}, mode: audit, action: kill}
  - {id: exports, on: file, match: {path: "${workspace}/exports/**", access: [read, write], exists: true}, mark: private, ignore_case: true}
  - {id: db, on: connect, match: {cidr: 192.0.2.0/24, port: 5000-5999, protocol: tcp, outside: true}, except: [{ancestor: /usr/bin/make}], action: deny, require: prevented}
  - {id: names, on: dns, match: {host: "*.invalid"}, action: alert}
  - {id: deletes, on: http, match: {host: code.example.com, method: DELETE, path: "/repos/**"}, action: deny}
  - {id: packets, on: syscall, match: {name: socket, flags: AF_PACKET, failed: true}, action: record}
  - id: shell-from-server
    on: exec
    when:
      executable: "*/sh"
      any: [{parent_command_line: "*server.js*"}, {regex: {cwd: "^/srv/[0-9]+$"}}]
      not: {args: --version}
