// SPDX-License-Identifier: MIT OR GPL-2.0-only
// All that differs between x86-64 and arm64, but for the syscalls that only the first has.
#ifndef PICKET_BPF_ARCH_H_
#define PICKET_BPF_ARCH_H_

#include "bpf/matcher/state.h"
#include "bpf/prelude.h"

#ifdef __TARGET_ARCH_arm64

PK_INLINE __u32 syscall_of(const struct pt_regs* regs) { return regs->syscallno; }

PK_INLINE void read_registers(const struct pt_regs* regs, __u64* arguments) {
  arguments[0] = regs->orig_x0;
  arguments[1] = regs->regs[1];
  arguments[2] = regs->regs[2];
  arguments[3] = regs->regs[3];
  arguments[4] = regs->regs[4];
  arguments[5] = regs->regs[5];
}

PK_INLINE int is_foreign_call(__u32 syscall) {
  enum { TIF_32BIT = 1 << 22 };
  return (bpf_get_current_task_btf()->thread_info.flags & TIF_32BIT) != 0;
}

PK_INLINE int is_fork(__u32 syscall) { return syscall == __NR_clone; }

#else

PK_INLINE __u32 syscall_of(const struct pt_regs* regs) { return regs->orig_ax; }

PK_INLINE void read_registers(const struct pt_regs* regs, __u64* arguments) {
  arguments[0] = regs->di;
  arguments[1] = regs->si;
  arguments[2] = regs->dx;
  arguments[3] = regs->r10;
  arguments[4] = regs->r8;
  arguments[5] = regs->r9;
}

// 32-bit or x32. Its number means something else.
PK_INLINE int is_foreign_call(__u32 syscall) {
  enum { TS_COMPAT = 0x2 };
  return syscall >> 30 == 1 || bpf_get_current_task_btf()->thread_info.status & TS_COMPAT;
}

PK_INLINE int is_fork(__u32 syscall) { return syscall >= __NR_clone && syscall <= __NR_vfork; }

#endif

#endif  // PICKET_BPF_ARCH_H_
