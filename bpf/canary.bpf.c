// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Refuses a chmod of one file of the agent's own, to show whether LSM programs have any effect.

#include "bpf/prelude.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u64 device = 0;
const volatile __u64 inode = 0;

SEC("lsm/path_chmod")
int BPF_PROG(on_chmod, const struct path* file) {
  const struct inode* found = file->dentry->d_inode;
  return found->i_ino == inode && found->i_sb->s_dev == device ? -EPERM : 0;
}
