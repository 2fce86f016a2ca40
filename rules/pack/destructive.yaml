# Commands that destroy what cannot be had back. They are guard rails: a workload can call the API itself.
version: 1
name: destructive

rules:
  - id: destructive-git-push
    on: exec
    match:
      program: git
      args: {all: [push, [-f, --force, --mirror, -d, --delete, "+?*", ":?*"]]}
    action: deny
    severity: high
    tags: [attack.t1485]
    reason: This overwrites or deletes a branch that others have.
    examples:
      hit: [git push -f, "git push origin :main"]
      miss: [git push --force-with-lease, git push origin main]

  - id: destructive-git-discard
    on: exec
    match:
      program: git
      command: ["git *reset *--hard*", "git *clean -*f*", "git *stash clear*",
        "git *reflog expire*"]
    action: deny
    severity: medium
    tags: [attack.t1485]
    reason: This discards work that was never committed.
    examples:
      hit: [git reset --hard, git clean -xfd]
      miss: [git reset HEAD~1, git clean -n]

  - id: destructive-remove-all
    on: exec
    match:
      program: rm
      args: {all: [["-*[rR]*"], [/, "/\\*", ., .., .git, .git/]]}
    action: deny
    severity: high
    tags: [attack.t1485]
    reason: This removes a whole tree, or its history.
    examples:
      hit: [rm -rf /, rm -rf .git]
      miss: [rm -rf build]

  - id: destructive-cloud
    on: exec
    match:
      command: ["aws *{delete,terminate}-*", "aws *s3 rb *", "aws *s3 rm *--recursive*",
        "{gcloud,az} * delete*", "gh repo delete*"]
    action: deny
    severity: critical
    tags: [attack.t1578.003]
    reason: This deletes resources in a cloud.
    examples:
      hit: [aws ec2 terminate-instances, gcloud sql instances delete db]
      miss: [aws s3 ls]

  - id: destructive-infrastructure
    on: exec
    match:
      program: [terraform, tofu, pulumi]
      args: [destroy, -destroy]
    action: deny
    severity: critical
    tags: [attack.t1485]
    reason: This deletes all that the configuration made.
    examples:
      hit: [terraform destroy]
      miss: [terraform plan]

  - id: destructive-kubernetes
    on: exec
    match:
      program: [kubectl, oc, helm]
      args: [delete, drain, uninstall]
    action: deny
    severity: high
    tags: [attack.t1485]
    reason: This deletes workloads or their data from a cluster.
    examples:
      hit: [kubectl delete namespace prod]
      miss: [kubectl get pods]

  - id: destructive-databases
    on: exec
    match:
      program: [psql, mysql, mariadb, sqlite3, mongosh, redis-cli]
      args: ["*drop {table,database,schema}*", "*truncate *", "*dropdatabase(*", "flush{all,db}"]
    ignore_case: true
    action: deny
    severity: critical
    tags: [attack.t1485]
    reason: This deletes a database's data.
    examples:
      hit: ['psql -c "DROP TABLE users"', redis-cli FLUSHALL]
      miss: ['psql -c "select 1"']

  - id: destructive-disks
    on: exec
    match:
      command: ["{mkfs,wipefs,blkdiscard}* /dev/*", "dd *of=/dev/{sd,vd,xvd,nvme}*"]
    action: deny
    severity: critical
    tags: [attack.t1561]
    reason: This wipes a disk.
    examples:
      hit: [dd if=/dev/zero of=/dev/sda]
      miss: [dd if=a of=/dev/null]
