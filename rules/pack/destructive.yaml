# Commands that destroy what cannot be had back. They are guard rails: a workload can call the API itself.
version: 1
name: destructive

rules:
  - id: destructive-git-push
    on: exec
    match: {program: git, subcommand: push, options: [-f, --force, --mirror, -d, "--del*", --prune]}
    except: [{options: [-n, --dry-run]}]
    action: deny
    severity: high
    tags: [attack.t1485]
    reason: This overwrites or deletes a branch that others have.
    examples:
      hit: [git push -fu origin main, git -C app push --force, git push --delete origin old]
      miss: [git push --force-with-lease, git push -u origin fix-f, git push -nf, git push -o -f,
        git commit -m push -f]

  - id: destructive-git-push.refspec
    on: exec
    match: {program: git, subcommand: push, operands: ["+?*", ":?*"]}
    except: [{options: [-n, --dry-run]}]
    action: deny
    severity: high
    tags: [attack.t1485]
    reason: This overwrites or deletes a branch that others have.
    examples:
      hit: ["git push origin :main", git push origin +main]
      miss: ["git push origin HEAD:main", "git grep :main"]

  - id: destructive-git-discard
    on: exec
    match: {program: git, subcommand: reset, options: "--ha*"}
    action: deny
    severity: medium
    tags: [attack.t1485]
    reason: This discards work that was never committed.
    examples:
      hit: [git reset --hard, git reset HEAD~1 --hard]
      miss: [git reset HEAD~1, 'git commit -m "Never git reset --hard"', git reset -- --hard]

  - id: destructive-git-discard.clean
    on: exec
    match: {program: git, subcommand: clean, options: [-f, --force]}
    except: [{options: [-n, --dry-run]}]
    action: deny
    severity: medium
    tags: [attack.t1485]
    reason: This deletes files that were never committed.
    examples:
      hit: [git clean -xfd]
      miss: [git clean -n, git clean -fdn, git clean -e -f]

  - id: destructive-git-discard.history
    on: exec
    match: {program: git, subcommand: [stash clear, reflog expire]}
    except: [{options: [-n, --dry-run]}]
    action: deny
    severity: medium
    tags: [attack.t1485]
    reason: This discards the means to get work back.
    examples:
      hit: [git stash clear, git reflog expire --all]
      miss: [git stash push -m clear, git reflog]

  - id: destructive-remove-all
    on: exec
    match:
      program: rm
      options: [-r, -R, --recursive]
      operands: [/, "/\\*", ., .., .git, .git/]
    action: deny
    severity: high
    tags: [attack.t1485]
    reason: This removes a whole tree, or its history.
    examples:
      hit: [rm -rf /, rm -fr .git]
      miss: [rm -rf build, rm --force .git, rm -rf .github]

  - id: destructive-cloud
    on: exec
    match:
      program: [aws, gh]
      subcommand: ["* {delete,terminate}-*", s3 rb, repo delete]
    except: [{options: [--dry-run, --help]}, {operands: help}]
    action: deny
    severity: critical
    tags: [attack.t1578.003]
    reason: This deletes resources in a cloud.
    examples:
      hit: [aws ec2 terminate-instances, "aws --profile prod s3 rb s3://logs", gh repo delete app]
      miss: [aws s3 ls, "aws s3 cp delete-me.txt s3://logs", aws ec2 delete-volume --dry-run,
        'gh pr create --title "repo delete"']

  - id: destructive-cloud.groups
    on: exec
    match: {program: [gcloud, az], operands: delete}
    except: [{options: [-h, --help]}, {subcommand: [help, find, interactive]}]
    action: deny
    severity: critical
    tags: [attack.t1578.003]
    reason: This deletes resources in a cloud.
    examples:
      hit: [gcloud sql instances delete db, az group delete -n prod]
      miss: [gcloud help sql instances delete, az group show -n delete]

  - id: destructive-cloud.buckets
    on: exec
    match: {program: aws, subcommand: s3 rm, options: --recursive}
    except: [{options: --dryrun}]
    action: deny
    severity: critical
    tags: [attack.t1485]
    reason: This empties a bucket, or a folder in one.
    examples:
      hit: ["aws s3 rm --recursive s3://logs"]
      miss: ["aws s3 rm s3://logs/a", "aws s3 rm --recursive --dryrun s3://logs"]

  - id: destructive-infrastructure
    on: exec
    match: {program: [terraform, tofu, pulumi], subcommand: destroy}
    except: [{options: [-help, --help, --preview-only]}]
    action: deny
    severity: critical
    tags: [attack.t1485]
    reason: This deletes all that the configuration made.
    examples:
      hit: [terraform -chdir=prod destroy]
      miss: [terraform plan -destroy, terraform destroy -help]

  - id: destructive-infrastructure.apply
    on: exec
    match: {program: [terraform, tofu], subcommand: apply, options: [-destroy, --destroy]}
    action: deny
    severity: critical
    tags: [attack.t1485]
    reason: This deletes all that the configuration made.
    examples:
      hit: [terraform apply -destroy]
      miss: [terraform apply -var mode=destroy]

  - id: destructive-kubernetes
    on: exec
    match: {program: [kubectl, oc, helm], subcommand: [delete, drain, uninstall]}
    except:
      - options: [-h, --help, "--dry-run={client,server,true}"]
      # kubectl also takes --dry-run=none.
      - {command: "helm *", options: --dry-run}
    action: deny
    severity: high
    tags: [attack.t1485]
    reason: This deletes workloads or their data from a cluster.
    examples:
      hit: [kubectl delete namespace prod, kubectl -n prod delete pod web,
        kubectl delete --dry-run=none pod web]
      miss: [kubectl delete --dry-run=client pod web, kubectl auth can-i delete pods,
        kubectl -n delete get pods, helm uninstall --dry-run web]

  - id: destructive-databases
    on: exec
    match:
      program: [psql, mysql, mariadb, sqlite3, mongosh, redis-cli]
      args: ["{,-[ce],--*=,*;,*; }{drop table,drop database,drop schema,truncate} *", "*.dropdatabase(*",
        "flush{all,db}"]
    ignore_case: true
    action: deny
    severity: critical
    tags: [attack.t1485]
    reason: This deletes a database's data.
    examples:
      hit: ['psql -c "DROP TABLE users"', 'mysql -e "use app; truncate users"', redis-cli FLUSHALL]
      miss: ['psql -c "select 1"', 'psql -c "select * from log where action = 1 -- drop table x"',
        psql -f drop_table.sql]

  - id: destructive-disks
    on: exec
    match:
      program: ["mkfs*", mke2fs, blkdiscard, dd]
      operands: ["/dev/?*", "of=/dev/{sd,vd,xvd,nvme}*"]
    action: deny
    severity: critical
    tags: [attack.t1561]
    reason: This wipes a disk.
    examples:
      hit: [dd if=/dev/zero of=/dev/sda, mkfs.ext4 /dev/sdb1]
      miss: [dd if=/dev/sda of=/dev/null, mkfs.ext4 disk.img]

  - id: destructive-disks.signatures
    on: exec
    match: {program: wipefs, options: [-a, --all, -o, --offset], operands: "/dev/?*"}
    except: [{options: [-n, --no-act]}]
    action: deny
    severity: critical
    tags: [attack.t1561]
    reason: This erases what makes a disk's data readable.
    examples:
      hit: [wipefs -af /dev/sda]
      miss: [wipefs /dev/sda, wipefs -an /dev/sda]
