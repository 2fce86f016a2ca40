version: 1
rules:
  - {id: key-read, on: file, match: {path: "**/private.pem", access: read}, action: alert, mark: private}
  - {id: no-uname, on: exec, match: {program: uname, marked: private}, action: deny}
