# Attempts to leave the sandbox, or to find a way out, beyond those that the baseline stops.
version: 1
name: escape

rules:
  - id: escape-tools
    on: exec
    match:
      program: [nsenter, insmod, modprobe, kexec, debugfs]
    action: deny
    severity: high
    tags: [attack.t1611]
    reason: These tools only work on the host, or are for reaching it.
    examples:
      hit: [nsenter -t 1 -m sh]
      miss: [man nsenter]

  - id: escape-kernel-helpers
    on: file
    match:
      path: [/proc/sys/kernel/core_pattern, /proc/sys/kernel/modprobe, /proc/sysrq-trigger,
        /sys/kernel/uevent_helper, "/sys/fs/cgroup/**/release_agent"]
      access: [write, create]
    action: kill
    severity: critical
    tags: [attack.t1611]
    reason: The host's kernel would run what is written here.
    examples:
      hit: [{path: /proc/sys/kernel/core_pattern, access: write}]
      miss: [{path: /proc/sys/kernel/core_pattern, access: read}]

  - id: escape-raw-devices
    on: file
    match:
      path: ["/dev/{mem,kmem,port}", "/dev/{sd,vd,xvd}[a-z]*", "/dev/nvme*"]
      access: [read, write]
    action: deny
    severity: critical
    tags: [attack.t1006]
    reason: A disk's or the memory's device has every file of the host's.
    examples:
      hit: [/dev/sda1]
      miss: [/dev/null]

  - id: escape-privileged-container
    on: exec
    match:
      program: [docker, podman, nerdctl]
      subcommand: ["{,container }{run,create,exec}"]
      options: [--privileged, --pid=host, "-v /:/*", "--volume=/:/*"]
    except: [{options: --privileged=false}]
    action: deny
    severity: high
    tags: [attack.t1610]
    reason: Such a container has the whole host.
    examples:
      hit: [docker run --privileged alpine, "docker run -itv /:/host alpine", docker run --pid host alpine]
      miss: ["docker run -v /src:/src alpine", docker run -e --privileged alpine]

  - id: escape-set-id
    on: exec
    match:
      program: chmod
      operands: ["{,[ugoa],ug}+{,x,rx,rwx}s{,x}", "{,0}[46][0-7][0-7][0-7]"]
    action: alert
    severity: medium
    tags: [attack.t1548.001]
    reason: A set-ID program hands its owner's rights to whoever runs it.
    examples:
      hit: ["chmod u+s sh", chmod 4755 sh]
      miss: [chmod 755 sh, chmod u-s sh, chmod 0644 notes]

  - id: escape-from-memory
    on: exec
    match:
      program: "/memfd:*"
    action: alert
    severity: high
    tags: [attack.t1620]
    reason: A program that exists only in memory leaves no file to examine.
    examples:
      hit: [{program: "/memfd:payload"}]
      miss: [ls]
