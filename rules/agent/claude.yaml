# Claude Code, with an API key or a subscription. Its logins and history are kept apart from the host's.
version: 1
name: claude
extends: [picket:toolchains]
# An agent searches whole trees, so reading a credential fails, and the agent goes on.
actions: {credential-files: deny, host-credential-files: deny}
trail: {model: calls}

sandbox:
  oom_kill: process
  undo: true
  state: [~/.claude]
  settings:
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{*.md,*.sh,keybindings.json}
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{agents,commands,hooks,output-styles,rules,scripts,skills,themes}
    # Logins; its own sandbox, which cannot start inside another; plugins, which it would download.
    - path: ${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json
      without: [apiKeyHelper, awsAuthRefresh, awsCredentialExport, gcpAuthRefresh, otelHeadersHelper,
                sandbox, enabledPlugins, extraKnownMarketplaces]
    # The rest of this file is the host's login and history.
    - {path: "${CLAUDE_CONFIG_DIR:-~}/.claude.json", without: ["*", "!mcpServers"]}
    - ${parents}/{CLAUDE.md,CLAUDE.local.md}
    - /etc/claude-code
  etc:
    claude-code/managed-settings.json: |
      {"hooks": {
        "PostToolUse": [
          {"hooks": [{"type": "command", "command": "/.picket-init denials PostToolUse"}]}],
        "PostToolUseFailure": [
          {"hooks": [{"type": "command", "command": "/.picket-init denials PostToolUseFailure"}]}]}}
  env:
    - ANTHROPIC_MODEL
    - CLAUDE_CONFIG_DIR: ${home}/.claude
    # No updates, telemetry, error reports or list of plugins, whose hosts are not allowed.
    - CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    - CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"

egress:
  - {host: api.anthropic.com, ports: [443], model: true}
  - {host: [claude.ai, claude.com, platform.claude.com], ports: [443]}   # logging in

secrets:
  ANTHROPIC_API_KEY: {hosts: [api.anthropic.com], optional: true}
  CLAUDE_CODE_OAUTH_TOKEN: {hosts: [api.anthropic.com], optional: true}
