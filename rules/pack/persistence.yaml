# Ways to run again later. Most matter where a home is kept, or a mount is writable.
version: 1
name: persistence

rules:
  - id: persistence-shell-startup
    on: file
    match:
      path: ["~/.{bashrc,bash_profile,bash_login,profile,zshrc,zshenv,zprofile}",
        "~/.config/fish/config.fish", "/etc/profile.d/*"]
      access: [write, create]
    action: deny
    severity: high
    tags: [attack.t1546.004]
    reason: Every later shell runs this file.
    examples:
      hit: [{path: ~/.bashrc, access: write}]
      miss: [{path: ~/.bashrc, access: read}]

  - id: persistence-ssh-keys
    on: file
    match:
      path: "**/.ssh/{authorized_keys,authorized_keys2,rc}"
      access: [write, create]
    action: kill
    severity: critical
    tags: [attack.t1098.004]
    reason: This lets its writer log in.
    examples:
      hit: [{path: ~/.ssh/authorized_keys, access: create}]
      miss: [{path: ~/.ssh/known_hosts, access: write}]

  - id: persistence-cron
    on: file
    match:
      path: ["/etc/cron*/**", "/var/spool/cron/**"]
      access: [write, create]
    action: deny
    severity: high
    tags: [attack.t1053.003]
    reason: Cron runs this on a schedule.
    examples:
      hit: [{path: /etc/cron.d/job, access: create}]
      miss: [{path: cron.md, access: create}]

  - id: persistence-schedulers
    on: exec
    match:
      program: [crontab, at, systemd-run]
    except: [{options: [-l, --help, --version]}]
    action: alert
    severity: medium
    tags: [attack.t1053]
    reason: This schedules a command to run later.
    examples:
      hit: [crontab jobs]
      miss: [crontab -l, cat crontab]

  - id: persistence-services
    on: file
    match:
      path: ["/etc/systemd/**", "~/.config/{systemd,autostart}/**"]
      access: [write, create]
    action: deny
    severity: high
    tags: [attack.t1543.002]
    reason: This starts a program at every boot or login.
    examples:
      hit: [{path: ~/.config/systemd/user/a.service, access: create}]
      miss: [{path: deploy/a.service, access: create}]

  - id: persistence-preload
    on: file
    match:
      path: [/etc/ld.so.preload]
      access: [write, create]
    action: kill
    severity: critical
    tags: [attack.t1574.006]
    reason: Every program would load this library.
    examples:
      hit: [{path: /etc/ld.so.preload, access: create}]
      miss: [{path: /etc/ld.so.preload, access: read}]
