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

#endif  // PICKET_BPF_PRELUDE_H_
