# Claude Code, with an API key or a subscription. Its logins and history are kept apart from the host's.
version: 1
name: claude
extends: [picket:toolchains]

sandbox:
  oom_kill: process
  state: [~/.claude]
  env:
    - LANG
    - ANTHROPIC_MODEL
    - CLAUDE_CONFIG_DIR: ${home}/.claude
    # No updates, telemetry or error reports, whose hosts are not allowed.
    - CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"

egress:
  - {host: api.anthropic.com, ports: [443], model: true}
  - {host: [claude.ai, claude.com, platform.claude.com], ports: [443]}   # logging in

secrets:
  ANTHROPIC_API_KEY: {hosts: [api.anthropic.com], optional: true}
  CLAUDE_CODE_OAUTH_TOKEN: {hosts: [api.anthropic.com], optional: true}
