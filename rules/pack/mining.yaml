# Mining cryptocurrency.
version: 1
name: mining

rules:
  - id: mining-programs
    on: exec
    match:
      program: ["xmrig*", "xmr-stak*", minerd, "cpuminer*", ethminer, nbminer, lolMiner, t-rex]
    action: kill
    severity: high
    tags: [attack.t1496]
    reason: This program is a miner.
    examples:
      hit: [xmrig]
      miss: [make]

  - id: mining-arguments
    on: exec
    match:
      args: ["*stratum+{tcp,ssl}://*", "*stratum2+tcp://*", "--donate-level*"]
    action: kill
    severity: high
    tags: [attack.t1496]
    reason: Only a miner, whatever its name, takes these arguments.
    examples:
      hit: ["worker -o stratum+tcp://pool.example.com:3333"]
      miss: [worker -o out]

  - id: mining-pools
    on: dns
    match:
      host:
        "{,*.}{supportxmr.com,moneroocean.stream,nanopool.org,2miners.com,f2pool.com,c3pool.com}"
    action: kill
    severity: high
    tags: [attack.t1496]
    reason: This host is a mining pool.
    examples:
      hit: [pool.supportxmr.com]
      miss: [example.com]
