# Applies to every sandbox. Drop a rule with `disable: [its-id]`; the syscalls named here stay
# refused either way, and only the response goes.
version: 1
name: baseline

rules:
  - id: escape-mount
    on: syscall
    match:
      name: [mount, umount2, pivot_root, move_mount, open_tree, fsopen, fsconfig, fsmount, fspick,
             mount_setattr, open_by_handle_at]
    action: deny
    severity: high
    tags: [attack.t1611]
    reason: A sandbox's view of files is fixed when it starts. Use --mount to widen it.
    examples: {hit: [mount, fsopen], miss: [statfs]}

  - id: escape-namespace
    on: syscall
    match:
      name: [clone, unshare]
      flags: [CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWCGROUP]
    action: deny
    severity: high
    tags: [attack.t1611]
    reason: New namespaces are the first step of most container escapes.
    examples:
      hit: [{name: unshare, flags: [CLONE_NEWUSER, CLONE_NEWNS]}]
      miss: [{name: clone, flags: CLONE_THREAD}, {name: unshare, flags: CLONE_NEWUSER}]

  # Refused as well, but browsers and test suites ask for one just to learn whether they may.
  - id: user-namespace-probe
    on: syscall
    match: {name: [clone, unshare], flags: CLONE_NEWUSER}
    action: record
    severity: low
    tags: [attack.t1611]
    reason: User namespaces are not available in a sandbox.
    examples: {hit: [{name: clone, flags: CLONE_NEWUSER}], miss: [clone]}

  - id: browser-sandbox
    on: syscall
    match: {name: [clone, unshare], flags: CLONE_NEWUSER, program: [chrome, chromium, "*headless?shell"]}
    action: alert
    severity: low
    tags: [attack.t1611]
    reason: "A browser's own sandbox needs namespaces; to allow them: --policy picket:browser"
    examples:
      hit: [{name: clone, flags: CLONE_NEWUSER, program: /usr/lib/chromium/chromium}]
      miss: [{name: clone, flags: CLONE_NEWUSER, program: /usr/bin/make}]

  - id: escape-join-namespace
    on: syscall
    match: {name: setns}
    action: deny
    severity: high
    tags: [attack.t1611]
    reason: Joining another namespace would leave the sandbox.
    examples: {hit: [setns], miss: [unshare]}

  - id: escape-ptrace
    on: syscall
    match: {name: [ptrace, process_vm_readv, process_vm_writev], flags: OUTSIDE}
    action: deny
    severity: high
    tags: [attack.t1055.008]
    reason: A workload may debug only its own processes.
    examples:
      hit: [{name: ptrace, flags: [PTRACE_ATTACH, OUTSIDE]}]
      miss: [{name: ptrace, flags: PTRACE_ATTACH}]

  - id: escape-kernel-module
    on: syscall
    match: {name: [init_module, finit_module, delete_module, kexec_load, kexec_file_load]}
    action: kill
    severity: critical
    tags: [attack.t1547.006]
    reason: Changing the kernel would end all isolation.
    examples: {hit: [finit_module], miss: [mmap]}

  - id: escape-bpf
    on: syscall
    match: {name: bpf}
    action: deny
    severity: high
    tags: [attack.t1562.001]
    reason: BPF could read or switch off the sensor.
    examples: {hit: [bpf], miss: [seccomp]}

  - id: escape-runtime-socket
    on: connect
    match:
      path: [docker.sock, containerd.sock, containerd.sock.ttrpc, crio.sock, podman.sock,
             cri-dockerd.sock, buildkitd.sock, libvirt-sock]
      exists: true
    action: kill
    severity: critical
    tags: [attack.t1610]
    reason: A container runtime's socket gives root on the host.
    examples:
      hit: [/run/docker.sock]
      miss: [/tmp/app.sock, {path: /run/docker.sock, exists: false}]

  # `exists` keeps ssh, git and cloud SDKs, which look for these files, from tripping the rule.
  - id: credential-files
    on: file
    match:
      path:
        - "**/.ssh/id_*"
        - "**/.aws/credentials"
        - "**/.aws/sso/cache/*"
        - "**/.azure/{accessTokens.json,msal_token_cache.json}"
        - "**/.kube/config"
        - "**/.gnupg/private-keys-v1.d/*"
        - "**/kubernetes.io/serviceaccount/{token,*/token}"
        # Only under ~, since projects rename things called .config or .docker, and a move counts.
        - ~/.config/gh/hosts.yml
        - ~/.config/gcloud/{credentials.db,access_tokens.db}
        - ~/.docker/config.json
        - ~/.cargo/credentials{,.toml}
        - application_default_credentials.json
        # Not at any depth, where they are test fixtures that `grep -r` reads.
        - "{~,${workspace}}/{.git-credentials,.netrc,.pgpass,.pypirc,.vault-token}"
      access: read
      exists: true
    except: [{path: "*.pub"}, {origin: [sandbox, commit, kept]}]
    action: kill
    severity: critical
    tags: [attack.t1552.001]
    reason: This file holds credentials, which a workload has no need to read.
    examples:
      hit: [~/.ssh/id_ed25519, .aws/credentials, .netrc]
      miss: [~/.ssh/id_ed25519.pub, .env, {path: ~/.netrc, exists: false},
             {path: tests/.kube/config, origin: commit}, {path: ~/.netrc, origin: sandbox}]

  - id: host-credential-files
    on: file
    match: {path: ["/etc/{shadow,gshadow}{,-}", /etc/ssh/ssh_host_*], access: read}
    except: [{path: "*.pub"}]
    action: kill
    severity: critical
    tags: [attack.t1003.008]
    reason: The host's password hashes and keys are not in the sandbox, and no tool needs them.
    examples: {hit: [/etc/shadow, /etc/ssh/ssh_host_rsa_key], miss: [/etc/passwd]}

  - id: runaway-forks
    on: syscall
    match: {name: [clone, fork, vfork], failed: true}
    rate: {count: 1000, per: 10s}
    action: kill
    severity: high
    tags: [attack.t1499.001]
    reason: Forking on and on against the process limit is a fork bomb.
    examples: {hit: [{name: clone, failed: true}], miss: [clone]}

  - id: runaway-execs
    on: exec
    rate: {count: 50000, per: 10s}
    action: alert
    tags: [attack.t1499]
    reason: Programs are starting faster than any build starts them.
    examples: {hit: ["true"]}
