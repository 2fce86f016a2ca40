// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Which sandbox and process the current task is, and the working memory for judging it.
#ifndef PICKET_BPF_SCOPE_H_
#define PICKET_BPF_SCOPE_H_

#include "bpf/abi.h"
#include "bpf/arch.h"
#include "bpf/matcher/judge.h"
#include "bpf/prelude.h"

enum { MAX_CGROUP_LEVEL = 32, SCRATCH_TRIES = 8 };

enum process_flag {
  PROCESS_STARTING = 1,  // init's child, which runs Picket's code until its first exec
  PROCESS_DOOMED = 2,    // stopped for a freeze, and to die before it runs again
};

struct scratch {
  struct pk_matcher m;
  struct pk_process process;
  struct pk_ticket ticket;
  __u64 arguments[8];
  __s64 result;
  __u32 syscall;
  __u32 busy;
  __u32 slot;
  __u32 signalled;
  __u64 read_key;  // goes into the cache of reads once the event is reported

  // A path is built backwards, from its last component, in `walk`.
  __u32 walk_start;
  __u32 walk_complete;
  __u32 parents_to_skip;
  __u32 climbed;
  __u32 request_size;
  __u32 request_cursor;
  struct dentry* dentry;
  struct dentry* mount_root;
  struct mount* mount;
  void* candidate;  // of a search among names or mounts
  __u32 search_phase;
  __u64 path_hash;
  struct pk_span hashing;
  __u32 found_written;
  const void* place[2];  // laid out as a `struct path`
  __u8 walk[2 * PK_MAX_PATH];
  __u8 request[2 * PK_MAX_PATH];
};

struct walk {
  struct scratch* s;
};

struct pk_control control SEC(".data.control");
const volatile __u32 scratch_slots = 1;
const volatile __u32 has_lsm = 0;

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, PK_MAX_SANDBOXES);
  __type(key, __u64);
  __type(value, __u32);
} slot_by_cgroup SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, PK_MAX_SANDBOXES);
  __type(key, __u32);
  __type(value, struct pk_sandbox);
} sandboxes SEC(".maps");

// Not task storage, which cgroup hooks cannot reach on 6.1.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 16);
  __type(key, __u32);
  __type(value, struct pk_process);
} processes SEC(".maps");

// A pool, not one per CPU: a hook can be preempted by another that needs scratch too.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

PK_INLINE struct pk_sandbox* current_sandbox(void) {
#pragma nounroll
  for (int level = 1; level < MAX_CGROUP_LEVEL && control.cgroup_levels >> level; ++level) {
    if (!(control.cgroup_levels >> level & 1)) continue;
    const __u64 cgroup = bpf_get_current_ancestor_cgroup_id(level);
    if (!cgroup) break;
    const __u32* slot = bpf_map_lookup_elem(&slot_by_cgroup, &cgroup);
    if (slot) return bpf_map_lookup_elem(&sandboxes, slot);
  }
  return 0;
}

PK_INLINE struct task_struct* current_task(void) {
  return (struct task_struct*)bpf_get_current_task();
}

PK_INLINE __u32 current_tgid(void) { return bpf_get_current_task_btf()->tgid; }

// The process's ID in its own PID namespace, with that namespace.
PK_INLINE const struct upid* innermost_id(struct task_struct* task) {
  const struct pid* pid = BPF_CORE_READ(task, group_leader, thread_pid);
  const void* numbers = __builtin_preserve_access_index(&pid->numbers[0]);
  return numbers + (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
}

// The process ID that the sandbox itself sees.
PK_INLINE __u32 inner_pid(struct task_struct* task) {
  const struct upid* innermost = innermost_id(task);
  return BPF_CORE_READ(innermost, nr);
}

PK_INLINE struct pk_process* current_process(const struct pk_sandbox* sandbox) {
  const __u32 tgid = current_tgid();
  struct pk_process* process = bpf_map_lookup_elem(&processes, &tgid);
  return process && process->cgroup == sandbox->cgroup ? process : 0;
}

// Init and its child before the first exec are Picket's own, and are not judged. Nor is a
// container's runtime.
PK_GLOBAL int is_workload(const struct pk_sandbox* sandbox) {
  if (!sandbox) return 0;
  if (sandbox->runtime) return 1;
  const struct pk_process* process = current_process(sandbox);
  if (process) return !(process->flags & PROCESS_STARTING);
  return !sandbox->attached && inner_pid(current_task()) != 1;
}

// A container's runtime enters its cgroup from outside, and may execute itself or a hook there. The
// workload begins with the first exec under a root that is not the parent's.
PK_INLINE int is_runtime_exec(const struct pk_sandbox* sandbox) {
  if (!sandbox->attached || is_workload(sandbox)) return 0;
  const struct task_struct* task = current_task();
  return BPF_CORE_READ(task, fs, root.dentry) == BPF_CORE_READ(task, real_parent, fs, root.dentry);
}

PK_INLINE struct scratch* claim_scratch(void) {
  const __u32 first = 2 * bpf_get_smp_processor_id();
#pragma nounroll
  for (__u32 i = 0; i < SCRATCH_TRIES; ++i) {
    const __u32 slot = (first + i) % scratch_slots;
    struct scratch* s = bpf_map_lookup_elem(&scratches, &slot);
    if (s && __sync_val_compare_and_swap(&s->busy, 0, 1) == 0) {
      s->slot = slot;
      s->signalled = 0;
      s->read_key = 0;
      return s;
    }
  }
  return 0;
}

// On 6.1 a global function's argument cannot be the source of a map's value, but this can.
PK_INLINE struct scratch* as_map_memory(const struct scratch* s) {
  const __u32 slot = s->slot;
  return bpf_map_lookup_elem(&scratches, &slot);
}

PK_INLINE void release_scratch(struct scratch* s) { __sync_lock_test_and_set(&s->busy, 0); }

// Notes the number and the arguments of the syscall that the current thread is in.
PK_GLOBAL int read_call(struct scratch* s) {
  if (!s) return 0;
  const struct pt_regs* regs = (const struct pt_regs*)bpf_task_pt_regs(bpf_get_current_task_btf());
  s->syscall = syscall_of(regs);
  read_registers(regs, s->arguments);
  return 0;
}

// Starts an event of the current process. One that the sensor did not see being born is judged
// as if its lineage were too long to read.
PK_GLOBAL int begin_event(struct scratch* s, struct pk_sandbox* sandbox, __u32 kind) {
  if (!s || !sandbox) return 0;
  struct pk_event* event = &s->m.event;
  pk_begin(&s->m, &sandbox->binding, kind);
  s->m.owner = sandbox->start_ns;
  event->cgroup = sandbox->cgroup;
  event->mono_ns = bpf_ktime_get_ns() - sandbox->start_ns;
  event->host_pid = current_tgid();
  const struct pk_process* process = current_process(sandbox);
  if (process) {
    event->process = process->id;
    event->parent_process = process->parent_id;
    event->pid = process->pid;
    s->m.lineage = process->lineage;
  } else {
    event->pid = inner_pid(current_task());
    __builtin_memset(&s->m.lineage, 0, sizeof(s->m.lineage));
    if (event->pid != 1 && !sandbox->runtime && !sandbox->attached) {
      s->m.lineage.unknown = PK_UNKNOWN_PROGRAM | PK_UNKNOWN_PARENT | PK_UNKNOWN_ANCESTOR;
    }
  }
  return 0;
}

#endif  // PICKET_BPF_SCOPE_H_
