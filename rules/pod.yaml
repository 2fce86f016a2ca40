# Applies, with the baseline, wherever a policy has `select`. Not every runtime lets Picket add to a
# pod's seccomp profile, so these end the process that finds a way round the sensor.
version: 1
name: pod

rules:
  - id: io-uring
    on: syscall
    match: {name: io_uring_enter, flags: UNSEEN_OPERATION, failed: false}
    action: deny
    severity: high
    tags: [attack.t1562]
    reason: io_uring hides its work from the sensor. Give the pod a seccomp profile that refuses it, and programs use the ordinary calls.
    examples:
      hit: [{name: io_uring_enter, flags: UNSEEN_OPERATION}]
      miss: [io_uring_setup, io_uring_enter]

  - id: foreign-abi
    on: syscall
    match: {name: foreign_abi, failed: false}
    action: deny
    severity: high
    tags: [attack.t1562]
    reason: The sensor does not decode 32-bit syscalls.
    examples: {hit: [foreign_abi], miss: [read]}
