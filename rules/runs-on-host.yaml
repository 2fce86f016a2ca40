# Alerts on writes to files that the host runs, or takes commands from. `picket diff` flags the same.
version: 1
name: runs-on-host

rules:
  - id: host-runs-git
    on: file
    match:
      access: [write, create]
      path: ["**/.git/**"]
    except:
      - path: ["**/.git/{,modules/*/,worktrees/*/}{HEAD,ORIG_HEAD,FETCH_HEAD,AUTO_MERGE,COMMIT_EDITMSG,index}",
               "**/.git/{,modules/*/}{packed-refs,shallow,description,info/exclude,info/refs,hooks/*.sample}",
               "**/.git/{,modules/*/}objects/{??/*,pack/*,info/packs,info/commit-graph}",
               "**/.git/{refs,logs}/**"]
    reason: Git runs hooks and settings from here.
    examples:
      hit: [{path: .git/hooks/pre-commit, access: write}, {path: .git/config, access: write}]
      miss: [{path: .git/refs/heads/main, access: write}]

  - id: host-runs-repository
    on: file
    match:
      access: [write, create]
      path: [".gitattributes", ".gitmodules"]
    reason: It can make git run a filter, or fetch another repository.
    examples:
      hit: [{path: .gitmodules, access: write}]
      miss: [{path: .gitignore, access: write}]

  - id: host-runs-bare-repository
    on: file
    match:
      access: [write, create]
      path: ["HEAD"]
    except:
      - path: ["**/.git/**"]
    reason: It can make git take its folder for a repository, and run what that says.
    examples:
      hit: [{path: docs/HEAD, access: write}]
      miss: [{path: .git/HEAD, access: write}]

  - id: host-runs-hook-manager
    on: file
    match:
      access: [write, create]
      path: ["**/{.husky,.githooks}/**", ".pre-commit-config.yaml", "{,.}lefthook*.{yml,yaml,toml}",
             ".lintstagedrc*"]
    reason: A git hook runs it.
    examples:
      hit: [{path: .husky/pre-commit, access: write}]
      miss: [{path: src/hooks/use.js, access: write}]

  - id: host-runs-ci
    on: file
    match:
      access: [write, create]
      path: ["**/.github/{workflows,actions}/**",
             "**/{.circleci,.buildkite,.forgejo,.gitea,.woodpecker,.ci}/**", ".gitlab-ci.yml",
             ".travis.yml", ".drone.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml",
             "Jenkinsfile"]
    reason: CI runs it, with its secrets.
    examples:
      hit: [{path: .github/workflows/test.yml, access: write}]
      miss: [{path: .github/README.md, access: write}]

  - id: host-runs-editor
    on: file
    match:
      access: [write, create]
      path: ["**/{.vscode,.idea,.zed,.run,.devcontainer}/**", "*.code-workspace",
             ".devcontainer.json", ".dir-locals.el", ".exrc", ".nvim.lua", ".vimrc"]
    reason: An editor runs tasks and tools from it.
    examples:
      hit: [{path: .vscode/tasks.json, access: write}]
      miss: [{path: .editorconfig, access: write}]

  - id: host-runs-agent
    on: file
    match:
      access: [write, create]
      path: ["**/{.claude,.codex,.gemini,.cursor,.windsurf,.agents}/**", ".mcp.json",
             ".cursorrules", "{CLAUDE,CLAUDE.local,AGENTS,GEMINI}.md", "copilot-instructions.md",
             ".aider.conf.yml"]
    reason: An agent runs hooks and servers from it, or obeys it.
    examples:
      hit: [{path: .claude/settings.json, access: write}]
      miss: [{path: README.md, access: write}]

  - id: host-runs-build
    on: file
    match:
      access: [write, create]
      path: [".npmrc", ".yarnrc{,.yml}", ".pnpmfile.cjs", "setup.py", "*.pth",
             "{site,user}customize.py", "build.rs", "**/.cargo/config{,.toml}", "binding.gyp",
             "{GNUm,M,m}akefile", "{J,j}ustfile", "Rakefile", "Gemfile", "*.gradle{,.kts}",
             "gradlew", "mvnw"]
    reason: A package manager or a build runs it.
    examples:
      hit: [{path: setup.py, access: write}, {path: Makefile, access: write}]
      miss: [{path: src/setup.cc, access: write}]

  - id: host-runs-shell
    on: file
    match:
      access: [write, create]
      path: [".envrc", "{,.}mise.toml", ".bashrc", ".bash_profile", ".zshrc", ".profile"]
    reason: A shell runs it.
    examples:
      hit: [{path: .envrc, access: write}]
      miss: [{path: .env.example, access: write}]
