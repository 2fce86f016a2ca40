// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How syscalls that are numbered past the match tables' range appear in tables and events.
#ifndef PICKET_BPF_MATCHER_SYSCALL_NUMBERS_H_
#define PICKET_BPF_MATCHER_SYSCALL_NUMBERS_H_

#include "bpf/abi.h"

enum {
  // In tables, this number stands for itself and for every higher native call.
  PK_HIGH_CALLS = PK_FOREIGN_CALL - 1,
  // An event of such a call has its true number plus this bit, and so is never PK_FOREIGN_CALL.
  PK_HIGH_CALL_BIT = 1 << 30,
};

#endif  // PICKET_BPF_MATCHER_SYSCALL_NUMBERS_H_
