# Installing from PyPI. Nothing can be published.
version: 1
name: pypi

egress:
  - {host: [pypi.org, files.pythonhosted.org], ports: [443], methods: [GET, HEAD]}
