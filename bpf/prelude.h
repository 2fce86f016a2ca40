// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The system headers of the sensor, in the order that libbpf's need.
#ifndef PICKET_BPF_PRELUDE_H_
#define PICKET_BPF_PRELUDE_H_

#ifndef __TARGET_ARCH_arm64
#define __TARGET_ARCH_x86
#endif

#include <asm/unistd.h>
#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/fcntl.h>

// libbpf's headers include none of the types that they use.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "vmlinux/kernel.h"

// From Linux 6.2 on, a pointer can be given its type, and then read without a helper's call.
const volatile __u32 has_casts = 0;
extern void* bpf_rdonly_cast(const void* object, __u32 type) __ksym __weak;

// One field, as BPF_CORE_READ gives it. A pointer that it yields cannot be passed on as a number.
#define READ(object, field)                                                                    \
  (has_casts                                                                                   \
       ? ((typeof(object))bpf_rdonly_cast(object, bpf_core_type_id_kernel(typeof(*(object))))) \
             ->field                                                                           \
       : BPF_CORE_READ(object, field))

#endif  // PICKET_BPF_PRELUDE_H_
