// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The sensor: one fixed set of programs for the node. Sandboxes and policies are map entries.

#include "bpf/hooks/io_uring.h"
#include "bpf/hooks/lsm/file.h"
#include "bpf/hooks/lsm/process.h"
#include "bpf/hooks/lsm/socket.h"
#include "bpf/hooks/network.h"
#include "bpf/hooks/process.h"
#include "bpf/hooks/syscall.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
