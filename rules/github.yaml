# GitHub, for git and gh, with a stand-in for your GH_TOKEN. Anyone's repository is a way out for data.
version: 1
name: github

sandbox:
  env:
    - GIT_CONFIG_COUNT: "1"
    - GIT_CONFIG_KEY_0: credential.https://github.com.helper
    - GIT_CONFIG_VALUE_0: '!f() { set -- "$1" "${GH_TOKEN:-$GITHUB_TOKEN}"; [ "$1" != get ] || [ -z "$2" ] || printf "username=x-access-token\npassword=%s\n" "$2"; }; f'

lists:
  github-api: [github.com, api.github.com, uploads.github.com]

egress:
  - {host: $github-api, ports: [443]}
  - {host: github.com, ports: [22]}
  - {host: [codeload.github.com, "*.githubusercontent.com"], ports: [443]}

secrets:
  GH_TOKEN: {hosts: $github-api, optional: true}
  GITHUB_TOKEN: {hosts: $github-api, optional: true}
