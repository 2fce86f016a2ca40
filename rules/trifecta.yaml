# A sandbox that has both read private data and taken in untrusted content can send nothing more,
# except to its model's API. Say what else is private or untrusted with rules that set these marks,
# and which host is the model's with `model: true` in its entry of egress.
version: 1
name: trifecta

rules:
  - id: trifecta-private-files
    on: file
    match:
      path: [.env, .env.*, "*.tfvars", "*.tfstate", "secrets.{json,toml,yaml,yml}",
             "${workspace}/{private,secrets}/**/*"]
      access: read
      exists: true
    except:
      - path: ["*.{example,sample,template}", "**/{node_modules,site-packages}/**"]
      # Only a name suggests that these are private. What is kept may be a copy from an earlier run.
      - {path: [.env, .env.*, "*.tfvars", "secrets.{json,toml,yaml,yml}"], origin: [sandbox, commit]}
    mark: private
    examples:
      hit: [.env, api/.env.production, private/customers.csv, {path: private/a.csv, origin: commit}]
      miss: [.env.example, src/main.cc, private, {path: .env, exists: false}, {path: .env, origin: commit}]

  - id: trifecta-untrusted-network
    on: connect
    match: {outside: true, protocol: tcp}
    except: [{host: "${model}"}]
    mark: untrusted
    examples: {hit: ["example.com:443"], miss: ["localhost:3000"]}

  - id: trifecta-connect
    on: connect
    match: {marked: {all: [private, untrusted]}, outside: true}
    except: [{host: "${model}"}]
    action: deny
    severity: high
    reason: This sandbox holds private data and has taken in untrusted content, which may ask for it.
    examples:
      hit: [{host: example.com, marked: [private, untrusted]}]
      miss: [{host: example.com, marked: private}, {host: localhost, marked: [private, untrusted]}]

  - id: trifecta-dns
    on: dns
    match: {marked: {all: [private, untrusted]}}
    except: [{host: "${model}"}]
    action: deny
    severity: high
    reason: This sandbox holds private data and has taken in untrusted content; a name can carry data out.
    examples:
      hit: [{host: data.example.com, marked: [private, untrusted]}]
      miss: [{host: example.com, marked: untrusted}]
