// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The kernel fields that the sensor reads, and no others. libbpf finds their real offsets in the
// running kernel's BTF, so the order here means nothing.
#ifndef PICKET_VMLINUX_KERNEL_H_
#define PICKET_VMLINUX_KERNEL_H_

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
#ifdef __TARGET_ARCH_arm64
  __u64 regs[31];
  __u64 orig_x0;
  __s32 syscallno;
#else
  unsigned long di, si, dx, r10, r8, r9, orig_ax;
#endif
};

struct io_kiocb {
  __u8 opcode;
};

struct super_block {
  __u32 s_dev;
  unsigned long s_magic;
};

struct timespec64 {
  __s64 tv_sec;
  long tv_nsec;
};

struct list_head {
  struct list_head* next;
};

struct hlist_node {
  struct hlist_node* next;
};

struct hlist_head {
  struct hlist_node* first;
};

struct hlist_bl_node {
  struct hlist_bl_node** pprev;
};

struct inode {
  unsigned short i_mode;
  struct {
    __u32 val;
  } i_uid;
  unsigned int i_nlink;
  unsigned long i_ino;
  struct super_block* i_sb;
  unsigned int i_flags;
  __u64 i_size;
  __u32 i_generation;
  // A kernel has each time in one of these three forms.
  struct timespec64 i_ctime, i_mtime;
  struct timespec64 __i_ctime, __i_mtime;  // NOLINT(bugprone-reserved-identifier)
  __s64 i_ctime_sec, i_mtime_sec;
  __u32 i_ctime_nsec, i_mtime_nsec;
};

struct qstr {
  __u32 len;
  __u64 hash_len;
  const unsigned char* name;
};

typedef struct seqcount {
  unsigned int sequence;
} seqcount_t;
typedef struct seqcount_spinlock {
  seqcount_t seqcount;
} seqcount_spinlock_t;
struct dentry {
  seqcount_spinlock_t d_seq;
  struct dentry* d_parent;
  struct inode* d_inode;
  struct qstr d_name;
  struct hlist_bl_node d_hash;
  // A kernel has either these two or the next two.
  struct list_head d_subdirs, d_child;
  struct hlist_head d_children;
  struct hlist_node d_sib;
};

struct vfsmount {
  struct dentry* mnt_root;
  int mnt_flags;
};

struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
  struct list_head mnt_mounts, mnt_child;
  int mnt_id;
};

struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};

struct file {
  struct path f_path;
  struct inode* f_inode;
  unsigned int f_mode;
  unsigned int f_flags;
  void* private_data;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct fs_struct {
  struct path root;
  struct path pwd;
};

struct mm_struct {
  unsigned long arg_start, arg_end;
};

typedef struct {
  int counter;
} atomic_t;

struct signal_struct {
  atomic_t live;
  int group_exit_code;
  void* tty;
  unsigned int flags;
};

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct thread_info {
  unsigned long flags;
  __u32 status;
};

// Only its place is used, since its own fields differ between kernels.
typedef struct {
  __u64 unused;
} kernel_cap_t;

struct uid_gid_extent {
  __u32 first;
};

struct uid_gid_map {
  __u32 nr_extents;
  struct uid_gid_extent extent[1];
};

struct user_namespace {
  struct uid_gid_map uid_map;
  int level;
};

struct cred {
  struct {
    __u32 val;
  } euid;
  kernel_cap_t cap_effective, cap_bset;
  struct user_namespace* user_ns;
};

typedef struct {
  unsigned long sig[1];
} sigset_t;

struct sigpending {
  sigset_t signal;
};

struct task_struct {
  unsigned int flags;
  const struct cred* real_cred;
  const struct cred* cred;
  struct thread_info thread_info;
  int tgid;
  int exit_code;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct mm_struct* mm;
  struct fs_struct* fs;
  struct files_struct* files;
  struct signal_struct* signal;
  struct sigpending pending;
};

struct linux_binprm {
  struct file* file;
  const char* filename;
  const char* interp;
  char buf[256];
};

struct in6_addr {
  __u8 unused;
};

struct sock_common {
  unsigned short skc_family;
  __u16 skc_num;
  __u32 skc_rcv_saddr;
  struct in6_addr skc_v6_rcv_saddr;
};

struct sock {
  struct sock_common __sk_common;
};

struct socket {
  short type;
  struct sock* sk;
};

struct sockaddr_un {
  unsigned short sun_family;
};

struct unix_address {
  int len;
  struct sockaddr_un name[];
};

struct unix_sock {
  struct unix_address* addr;
  struct path path;
  struct sock* peer;
};

#pragma clang attribute pop

// Constants that BTF does not carry.
enum {
  FMODE_READ = 0x1,
  FMODE_WRITE = 0x2,
  FMODE_EXEC = 0x20,
  FMODE_CREATED = 0x100000,
  PF_SIGNALED = 0x400,
  MNT_READONLY = 0x40,
  S_NOCMTIME = 0x80,
  OVERLAYFS_SUPER_MAGIC = 0x794c7630,
  SIGNAL_GROUP_EXIT = 0x4,

  S_IFMT = 0170000,
  S_IFSOCK = 0140000,
  S_IFREG = 0100000,
  S_IFDIR = 0040000,
  S_IFCHR = 0020000,
  S_IFIFO = 0010000,
  AF_UNIX = 1,
  AF_INET = 2,
  AF_INET6 = 10,
  SOCK_STREAM = 1,
  SOCK_DGRAM = 2,
  SIGKILL = 9,
  SIGSTOP = 19,
};

#endif  // PICKET_VMLINUX_KERNEL_H_
