# Signs that a service has been broken into: one alert for each of Falco's 25 stable rules. It is for pods and other
# workloads that do one job. A developer's build sets off some of them.
version: 1
name: runtime

lists:
  runtime-shells: [sh, bash, dash, zsh, ksh, ash, csh, tcsh]
  runtime-servers: [nginx, apache2, httpd, lighttpd, caddy, "php-fpm*", mysqld, mariadbd, postgres, mongod,
    redis-server, memcached, couchdb, sqlplus]
  runtime-sensitive: [/etc/shadow, /etc/sudoers, /etc/pam.conf, /etc/security/pwquality.conf, "/etc/sudoers.d/*",
    "/etc/pam.d/*"]
  runtime-searchers: [grep, egrep, fgrep, rg, find]

rules:
  - id: runtime-path-traversal
    on: file
    match: {path: ["/etc/**", "**/.ssh/**", "*id_rsa*"], access: read}
    when:
      requested_path: "*../*../*"
      not: {parent: $runtime-shells}
    action: alert
    severity: high
    tags: [attack.t1555]
    reason: A name that climbs by several .. has reached a system file, as when a server is sent one.
    examples:
      hit: [{path: /etc/passwd, requested_path: www/../../../etc/passwd}]
      miss: [{path: /etc/passwd, requested_path: /etc/passwd}, {path: lib/a, requested_path: ../../lib/a}]

  - id: runtime-late-sensitive-read
    on: file
    match: {program: $runtime-servers, path: $runtime-sensitive, access: read}
    when: {older_than: 5s}
    action: alert
    severity: high
    tags: [attack.t1555]
    reason: A server needs this file only as it starts.
    examples:
      hit: [{program: nginx, path: /etc/pam.d/other, age: 1m}]
      miss: [{program: nginx, path: /etc/pam.d/other, age: 1s}]

  - id: runtime-sensitive-read
    on: file
    match: {path: $runtime-sensitive, access: read, exists: true}
    except:
      - program: ["/{,usr/}{,s}bin/{login,su,sudo,passwd,chpasswd,chage,chsh,runuser,sshd,cron,crond,unix_chkpwd}",
          "/{,usr/}{,s}bin/{user,group}{add,del,mod}", "/{,usr/}{,s}bin/{dpkg,rpm,apk}"]
      # runtime-late-sensitive-read is for these.
      - program: ["/usr/{,local/}{,s}bin/{nginx,apache2,httpd,mysqld,mariadbd}", "/usr/lib/postgresql/*/bin/postgres"]
    action: alert
    severity: high
    tags: [attack.t1555]
    reason: Only programs that manage users need this file.
    examples:
      hit: [{program: cat, path: /etc/sudoers}]
      miss: [{program: /usr/bin/sudo, path: /etc/sudoers}, {program: cat, path: /etc/passwd}]

  - id: runtime-shell-from-server
    on: exec
    match: {program: $runtime-shells, ancestor: $runtime-servers}
    when: {not: {parent: $runtime-shells}}
    action: alert
    severity: high
    tags: [attack.t1059.004]
    reason: A server has started a shell, as after an injection.
    examples:
      hit: [{program: sh, parent: nginx}]
      miss: [{program: sh, parent: make}, {program: gzip, parent: nginx}]

  - id: runtime-system-user-session
    on: exec
    when:
      uid: ["[1-9]", "[1-9][0-9]", "[1-9][0-9][0-9]", "65534"]
      any: [{ancestor: [sshd, sshd-session, login]}, {program: login}]
      not: {program: [sshd, sshd-session, sshd-auth]}
    action: alert
    severity: medium
    tags: [attack.t1059]
    reason: Nobody logs in to a service's account.
    examples:
      hit: [{program: id, parent: sshd, uid: 33}]
      miss: [{program: id, parent: sshd, uid: 1000}, {program: id, parent: cron, uid: 33}]

  - id: runtime-terminal-shell
    on: exec
    match: {program: $runtime-shells}
    # A process that was started from outside has no parent in the trail.
    when: {terminal: true, not: {parent_executable: "?*"}}
    action: alert
    severity: medium
    tags: [attack.t1059]
    reason: Someone has opened a shell in the workload, as with kubectl exec -it.
    examples:
      hit: [{program: bash, terminal: true}]
      miss: [{program: bash, terminal: false}, {program: bash, terminal: true, parent: make}]

  - id: runtime-kubernetes-api
    on: connect
    match: {host: ["kubernetes.default{,.svc,.svc.*}"], outside: true}
    action: alert
    severity: medium
    tags: [attack.t1565]
    reason: Few workloads need the cluster's API.
    examples:
      hit: ["kubernetes.default.svc.cluster.local:443"]
      miss: ["kubernetes.io:443"]

  - id: runtime-netcat-exec
    on: exec
    match: {program: [nc, "nc.*", ncat, netcat], options: [-e, -c, --exec, --sh-exec, --lua-exec]}
    action: alert
    severity: critical
    tags: [attack.t1059]
    reason: This runs a program for whoever is at the other end.
    examples:
      hit: [nc -le /bin/sh -p 80]
      miss: [nc -zv example.com 80]

  - id: runtime-key-search
    on: exec
    match:
      program: $runtime-searchers
      args: ["*BEGIN *PRIVATE*", "*id_{rsa,dsa,ecdsa,ed25519}*"]
    ignore_case: true
    action: alert
    severity: high
    tags: [attack.t1552.001]
    reason: Something is searching for private keys.
    examples:
      hit: [grep -r "BEGIN RSA PRIVATE" /, find / -name id_rsa]
      miss: [grep -r "BEGIN CERTIFICATE" /, ssh-keygen -f id_rsa]

  - id: runtime-log-cleared
    on: file
    match:
      path: ["/var/log/**", syslog, auth.log, secure, kern.log, cron, user.log, dpkg.log, last.log, yum.log,
        access_log, mysql.log, mysqld.log]
      access: write
    when: {truncates: true}
    action: alert
    severity: high
    tags: [attack.t1070]
    reason: A log has been emptied.
    examples:
      hit: [{path: /var/log/auth.log, truncates: true}]
      miss: [{path: /var/log/auth.log, truncates: false}]

  - id: runtime-data-wiped
    on: exec
    match: {program: [shred, "mkfs*", mke2fs]}
    action: alert
    severity: high
    tags: [attack.t1485]
    reason: This destroys data past recovery.
    examples:
      hit: [shred db.sqlite]
      miss: [rm db.sqlite]

  - id: runtime-sensitive-symlink
    on: file
    match: {access: create}
    when: {symlink_target: [$runtime-sensitive, /, "/{etc,root}{,/}"]}
    action: alert
    severity: high
    tags: [attack.t1555]
    reason: Such a link can make a trusted program read or serve the file.
    examples:
      hit: [{path: www/a, symlink_target: /etc/shadow}]
      miss: [{path: www/a, symlink_target: /etc/hosts}]

  - id: runtime-sensitive-hardlink
    on: file
    match: {path: $runtime-sensitive, access: link}
    action: alert
    severity: high
    tags: [attack.t1555]
    reason: Such a link gives the file a name that nobody watches.
    examples:
      hit: [{path: /etc/sudoers, target: a}]
      miss: [{path: /etc/hosts, target: a}]

  - id: runtime-packet-socket
    on: syscall
    match: {name: socket, flags: AF_PACKET}
    action: alert
    severity: medium
    tags: [attack.t1557.002]
    reason: A packet socket can read and forge other workloads' traffic.
    examples:
      hit: [{name: socket, flags: AF_PACKET}]
      miss: [{name: socket, flags: AF_NETLINK}]

  - id: runtime-socket-on-stdin
    on: exec
    match: {stdin: socket}
    action: alert
    severity: critical
    tags: [attack.t1059]
    reason: A program takes its input from the network, as a reverse shell does.
    examples:
      hit: [{program: sh, stdin: socket}]
      miss: [{program: sh, stdin: pipe}]

  - id: runtime-kernel-module
    on: syscall
    match: {name: [init_module, finit_module]}
    when: {capabilities: sys_module}
    action: alert
    severity: critical
    tags: [attack.t1611]
    reason: A module runs in the kernel of the host.
    examples:
      hit: [{name: finit_module, capabilities: sys_module}]
      miss: [{name: finit_module, capabilities: chown}]

  - id: runtime-privileged-debugfs
    on: exec
    match: {program: debugfs}
    when: {privileged: true}
    action: alert
    severity: high
    tags: [attack.t1611]
    reason: In a privileged container, this reads and writes the host's disks.
    examples:
      hit: [{program: debugfs, privileged: true}]
      miss: [{program: debugfs, privileged: false}]

  - id: runtime-release-agent
    on: file
    match: {path: release_agent, access: [write, create]}
    when: {capabilities: sys_admin, any: [{uid: 0}, {capabilities: dac_override}]}
    action: alert
    severity: critical
    tags: [attack.t1611]
    reason: The host's kernel would run what is written here.
    examples:
      hit: [{path: /mnt/release_agent, uid: 0, capabilities: sys_admin}]
      miss: [{path: /mnt/release_agent, uid: 0, capabilities: chown}]

  - id: runtime-ptrace-attach
    on: syscall
    match:
      name: ptrace
      flags: [PTRACE_ATTACH, PTRACE_SEIZE, PTRACE_POKETEXT, PTRACE_POKEDATA]
    action: alert
    severity: high
    tags: [attack.t1055.008]
    reason: A process is taking control of another.
    examples:
      hit: [{name: ptrace, flags: PTRACE_ATTACH}]
      miss: [{name: ptrace, flags: PTRACE_TRACEME}]

  - id: runtime-ptrace-self
    on: syscall
    match: {name: ptrace, flags: PTRACE_TRACEME}
    action: alert
    severity: medium
    tags: [attack.t1622]
    reason: Malware asks to be traced so that no debugger can attach.
    examples:
      hit: [{name: ptrace, flags: PTRACE_TRACEME}]
      miss: [{name: ptrace, flags: PTRACE_ATTACH}]

  - id: runtime-aws-search
    on: exec
    match:
      program: $runtime-searchers
      args: ["*aws_{access_key_id,secret_access_key,session_token}*", "*{accesskeyid,secretaccesskey}*",
        "*.aws/credentials"]
    ignore_case: true
    action: alert
    severity: high
    tags: [attack.t1552]
    reason: Something is searching for AWS credentials.
    examples:
      hit: [grep -r AWS_SECRET_ACCESS_KEY /]
      miss: [grep -r AWS_REGION /]

  - id: runtime-run-from-shm
    on: exec
    when:
      any:
        - program: "/dev/shm/**"
        - {program: $runtime-shells, regex: {command_line: '^\S+ (-\w+ )?/dev/shm/'}}
        - {cwd: "/dev/shm{,/*}", arg1: "./*", program: $runtime-shells}
    action: alert
    severity: high
    tags: [attack.t1059.004]
    reason: Shared memory is writable where nothing else is, and leaves no trace on a disk.
    examples:
      hit: [/dev/shm/a, sh /dev/shm/a.sh]
      miss: [cat /dev/shm/a]

  - id: runtime-new-program
    on: exec
    match: {written: true}
    action: alert
    severity: critical
    tags: [attack.t1105]
    reason: This program is not from the image.
    examples:
      hit: [{program: /tmp/a, written: true}]
      miss: [{program: /tmp/a, written: false}]

  - id: runtime-ssh-on-odd-port
    on: connect
    match: {program: ssh, protocol: tcp, port: [80, 88, 443, 4444, 8080, 8443], outside: true}
    action: alert
    severity: medium
    tags: [attack.t1571]
    reason: SSH on this port is more likely a tunnel than a login.
    examples:
      hit: [{program: ssh, host: example.com, port: 443}]
      miss: [{program: ssh, host: example.com, port: 22}]

  - id: runtime-run-from-memory
    on: exec
    match: {program: "/memfd:*"}
    action: alert
    severity: critical
    tags: [attack.t1620]
    reason: A program that exists only in memory leaves no file to examine.
    examples:
      hit: [{program: "/memfd:payload"}]
      miss: [{program: /tmp/memfd}]
