# Codex, with an API key or a ChatGPT login. Its logins and history are kept apart from the host's.
version: 1
name: codex
extends: [picket:toolchains]

sandbox:
  oom_kill: process
  state: [~/.codex]
  env: [LANG]
  etc:
    # Its own sandbox cannot start inside another, and the other three need hosts that are not allowed.
    codex/config.toml: |
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      analytics.enabled = false
      features.plugins = false

egress:
  - {host: [api.openai.com, chatgpt.com], ports: [443], model: true}
  - {host: auth.openai.com, ports: [443]}   # logging in

secrets:
  OPENAI_API_KEY: {hosts: [api.openai.com], optional: true}
  # The one that `codex exec` reads.
  CODEX_API_KEY: {hosts: [api.openai.com], from: {env: OPENAI_API_KEY}, optional: true}
