# Searches for secrets, beyond the files that the baseline guards.
version: 1
name: credentials

rules:
  - id: credentials-of-browsers
    on: file
    match:
      path: ["**/.mozilla/**/{logins.json,key4.db,cookies.sqlite}",
        "~/.config/{google-chrome,chromium}/*/Login?Data"]
      access: read
      exists: true
    except: [{origin: [sandbox, commit, kept]}]
    action: deny
    severity: critical
    tags: [attack.t1555.003]
    reason: A browser's store holds every password of its user's.
    examples:
      hit: [~/.mozilla/firefox/a/logins.json]
      miss: [logins.json]

  - id: credentials-of-keyrings
    on: file
    match:
      path: ["*.kdbx", "~/.password-store/**", "~/.local/share/keyrings/**"]
      access: read
      exists: true
    except: [{origin: [sandbox, commit, kept]}]
    action: deny
    severity: critical
    tags: [attack.t1555.005]
    reason: A password manager's store is no part of a project.
    examples:
      hit: [vault.kdbx]
      miss: [keys.cc]

  - id: credentials-in-history
    on: file
    match:
      path: [.bash_history, .zsh_history, .psql_history, .mysql_history]
      access: read
      exists: true
    except: [{origin: [sandbox, commit, kept]}]
    action: alert
    severity: medium
    tags: [attack.t1552.003]
    reason: People type secrets into shells.
    examples:
      hit: [~/.bash_history]
      miss: [HISTORY.md]

  - id: credentials-of-processes
    on: file
    match:
      path: "/proc/*/{environ,mem}"
      access: read
    action: alert
    severity: medium
    tags: [attack.t1003.007]
    reason: A process's variables and memory hold its secrets.
    examples:
      hit: [/proc/7/environ]
      miss: [/proc/7/status]

  - id: credentials-from-metadata
    on: connect
    match:
      cidr: [169.254.169.254, 169.254.170.2, 100.100.100.200, "fd00:ec2::254"]
    action: deny
    severity: critical
    tags: [attack.t1552.005]
    reason: A cloud's metadata service hands out the machine's own credentials.
    examples:
      hit: ["169.254.169.254:80"]
      miss: ["192.0.2.1:80"]

  - id: credentials-scanners
    on: exec
    match:
      program: [trufflehog, lazagne, "linpeas*", "mimipenguin*"]
    action: alert
    severity: high
    tags: [attack.t1552.001]
    reason: This tool hunts for secrets.
    examples:
      hit: [trufflehog filesystem /]
      miss: [grep -r trufflehog]

  - id: credentials-printed
    on: exec
    match:
      program: [gh, gcloud, aws]
      subcommand: [auth token, "auth {,application-default }print-*-token", configure export-credentials]
    except: [{options: [-h, --help]}]
    action: deny
    severity: high
    tags: [attack.t1528]
    reason: This command prints a live token.
    examples:
      hit: [gh auth token, gcloud --project app auth print-access-token]
      miss: [gh auth status, 'gh issue create --title "auth token"']

  - id: credentials-printed.clusters
    on: exec
    match: {program: [kubectl, oc], subcommand: config view, options: [--raw, --flatten]}
    action: deny
    severity: high
    tags: [attack.t1528]
    reason: This command prints a live token.
    examples:
      hit: [kubectl config view --raw]
      miss: [kubectl config view, kubectl get --raw /healthz]
