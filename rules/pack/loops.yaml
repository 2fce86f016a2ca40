# An agent that asks for the same tool call without end. It freezes the sandbox, for a person to look at.
version: 1
name: loops

rules:
  - id: loop-same-call
    on: tool
    match: {repeats: 20}
    action: freeze
    severity: medium
    tags: [attack.t1496]
    reason: The same call has come 20 more times with no new one between, and each turn costs tokens.
    examples:
      hit: [{name: Bash, input: npm test, repeats: 20}]
      miss: [{name: Bash, input: npm test, repeats: 19}, Bash npm test]
