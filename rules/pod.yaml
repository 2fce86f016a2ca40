# Applies, with the baseline, wherever a policy has `select`. Picket cannot give a pod a seccomp
# filter, so it ends the process that finds a way round the sensor.
version: 1
name: pod

rules:
  - id: io-uring
    on: syscall
    match: {name: io_uring_setup, failed: false}
    action: deny
    severity: high
    tags: [attack.t1562]
    reason: io_uring hides its work from the sensor. Give the pod a seccomp profile that refuses it, and programs use the ordinary calls.
    examples: {hit: [io_uring_setup], miss: [{name: io_uring_setup, failed: true}]}

  - id: foreign-abi
    on: syscall
    match: {name: foreign_abi, failed: false}
    action: deny
    severity: high
    tags: [attack.t1562]
    reason: The sensor does not decode 32-bit syscalls.
    examples: {hit: [foreign_abi], miss: [read]}
