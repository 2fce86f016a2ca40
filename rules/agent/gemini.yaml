# Gemini CLI, with an API key or a Google login. Its logins and history are kept apart from the host's.
version: 1
name: gemini
extends: [picket:toolchains]
# An agent searches whole trees, so reading a credential fails, and the agent goes on.
actions: {credential-files: deny, host-credential-files: deny}
trail: {model: calls}

sandbox:
  oom_kill: process
  undo: true
  state: [~/.gemini]
  settings:
    - ${GEMINI_CLI_HOME:-~}/.gemini/{*.md,keybindings.json,trustedFolders.json}
    - ${GEMINI_CLI_HOME:-~}/.gemini/{agents,commands,extensions,hooks,policies,skills}
    - ~/.agents/skills
    # Its own sandbox cannot start inside another, and the rest would undo what `etc` sets.
    - path: ${GEMINI_CLI_HOME:-~}/.gemini/settings.json
      without: [tools.sandbox, security.toolSandboxing, privacy.usageStatisticsEnabled, "general.enableAutoUpdate*"]
    - ${parents}/GEMINI.md
    - /etc/gemini-cli
  env:
    - GEMINI_MODEL
    - GOOGLE_CLOUD_PROJECT
    - NO_BROWSER: "true"   # logs in by a code to paste
  etc:
    # The first two need hosts that are not allowed.
    gemini-cli/system-defaults.json: |
      {"privacy": {"usageStatisticsEnabled": false},
       "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
       "hooks": {"AfterTool": [{"hooks": [
         {"name": "picket", "type": "command", "command": "/.picket-init denials AfterTool"}]}]}}

egress:
  - {host: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com], ports: [443], model: true}
  - {host: oauth2.googleapis.com, ports: [443]}   # logging in
  # This host also takes uploads, to anyone's account.
  - {host: www.googleapis.com, ports: [443], methods: [GET], paths: ["/oauth2/**"]}

secrets:
  GEMINI_API_KEY: {hosts: [generativelanguage.googleapis.com], optional: true}
