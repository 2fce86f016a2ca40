# Codex, with an API key or a ChatGPT login. Its logins and history are kept apart from the host's.
version: 1
name: codex
extends: [picket:toolchains]
# An agent searches whole trees, so reading a credential fails, and the agent goes on.
actions: {credential-files: deny, host-credential-files: deny}
trail: {model: calls}

sandbox:
  oom_kill: process
  undo: true
  state: [~/.codex]
  settings:
    - ${CODEX_HOME:-~/.codex}/{*.md,hooks.json,agents,hooks,prompts,rules,skills}
    - ~/.agents/skills
    # These would undo what `etc` sets, or need the host's keyring.
    - path: ${CODEX_HOME:-~/.codex}/{config.toml,*.config.toml}
      without: [sandbox_mode, default_permissions, "profiles.*.sandbox_mode", check_for_update_on_startup,
                analytics, features.plugins, features.daemon_auto_start, "*_credentials_store"]
    - /etc/codex
    - {path: /etc/codex/config.toml, without: [sandbox_mode, default_permissions, "*_credentials_store"]}
  etc:
    # Its own sandbox cannot start inside another, and the next three need hosts that are not allowed.
    # A daemon, whose socket is in the kept folder, would serve your other sandboxes too.
    codex/config.toml: |
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      analytics.enabled = false
      features.plugins = false
      features.daemon_auto_start = false
      [[hooks.PostToolUse]]
      hooks = [{type = "command", command = "/.picket-init denials PostToolUse"}]

egress:
  - {host: [api.openai.com, chatgpt.com], ports: [443], model: true}
  - {host: auth.openai.com, ports: [443]}   # logging in
  # A tip that it fetches at each start, which no setting turns off.
  - {host: raw.githubusercontent.com, ports: [443], methods: [GET], paths: [/openai/codex/main/announcement_tip.toml]}

secrets:
  OPENAI_API_KEY: {hosts: [api.openai.com], optional: true}
  # The one that `codex exec` reads.
  CODEX_API_KEY: {hosts: [api.openai.com], from: {env: OPENAI_API_KEY}, optional: true}
