# Mining cryptocurrency.
version: 1
name: mining

rules:
  - id: mining-programs
    on: exec
    match:
      program: ["xmrig*", "xmr-stak*", minerd, "cpuminer*", ethminer, nbminer, lolMiner, t-rex]
    action: deny
    severity: high
    tags: [attack.t1496]
    reason: This program is a miner.
    examples:
      hit: [xmrig]
      miss: [cat xmrig.md]

  - id: mining-arguments
    on: exec
    # Arguments too long to judge match anything, and some agents give their shell such arguments.
    match:
      written: true
      options: &miner ["-o stratum*://*", "--url=stratum*://*", --donate-level]
    action: deny
    severity: high
    tags: [attack.t1496]
    reason: Only a miner, whatever its name, takes these arguments.
    examples:
      hit: [{command: "worker -o stratum+tcp://pool.example.com:3333", written: true}]
      miss: [{command: worker -o out, written: true}, "git grep stratum+tcp://"]

  - id: mining-arguments.installed
    on: exec
    match: {written: false, options: *miner}
    when: {regex: {command_line: 'stratum\S*://|--donate-level'}}
    except: [{subcommand: grep}, {command: "{grep,rg} *"}]
    action: alert
    severity: high
    tags: [attack.t1496]
    reason: Only a miner, whatever its name, takes these arguments.
    examples:
      hit: ["worker -o stratum+tcp://pool.example.com:3333"]
      miss: ["grep -o stratum+tcp:// log", 'git commit -m "Drop --donate-level"']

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
