# Shows the agents and toolchains that are installed under your home, read-only. Only their programs:
# the folders beside them hold logins.
version: 1
name: toolchains

sandbox:
  mounts:
    - {path: ~/.local/bin, optional: true}
    - {path: ~/.local/lib, optional: true}
    - {path: ~/.local/share/claude, optional: true}
    - {path: ~/.local/share/fnm, optional: true}
    - {path: ~/.local/share/mise/installs, optional: true}
    - {path: ~/.local/share/pipx/venvs, optional: true}
    - {path: ~/.local/pipx/venvs, optional: true}
    - {path: ~/.local/share/uv/python, optional: true}
    - {path: ~/.local/share/uv/tools, optional: true}
    - {path: ~/.nvm/versions, optional: true}
    - {path: ~/.npm-global, optional: true}
    - {path: ~/.bun/bin, optional: true}
    - {path: ~/.bun/install/global, optional: true}
    - {path: ~/.pyenv, optional: true}
    - {path: ~/.rustup, optional: true}
    - {path: ~/.cargo/bin, optional: true}
    - {path: ~/go/bin, optional: true}
    - {path: ~/.sdkman/candidates, optional: true}
  env:
    - PYENV_VERSION
