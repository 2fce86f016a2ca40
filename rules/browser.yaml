# Chromium, with its own sandbox on. That takes user, process and network namespaces, which show the
# workload more of the kernel. The pages that it loads must be in egress.
version: 1
name: browser

disable: [escape-namespace, browser-sandbox]

sandbox:
  nested_namespaces: true

rules:
  - id: escape-namespace
    on: syscall
    match: {name: [clone, unshare], flags: [CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWCGROUP]}
    action: deny
    severity: high
    reason: New namespaces are the first step of most container escapes.
    examples:
      hit: [{name: unshare, flags: [CLONE_NEWUSER, CLONE_NEWNS]}]
      miss: [{name: clone, flags: [CLONE_NEWUSER, CLONE_NEWPID]}]
