// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Fork, exec and exit.
#ifndef PICKET_BPF_HOOKS_PROCESS_H_
#define PICKET_BPF_HOOKS_PROCESS_H_

#include "bpf/paths.h"
#include "bpf/prelude.h"
#include "bpf/respond.h"
#include "bpf/scope.h"
#include "bpf/traits.h"
#include "bpf/written.h"

// Sets the scratch process's fields for the cache of reads, as those of a child of `parent`.
PK_INLINE void inherit_program(struct scratch* s, const struct pk_process* parent) {
  s->process.program = parent ? parent->program : 0;
  s->process.script = 0;
  s->process.left_out[0] = s->process.left_out[1] = 0;
}

// The same, after the exec in the event. A script keeps its name through one more exec.
PK_GLOBAL int name_program(struct scratch* s, const struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  const struct pk_process* before = current_process(sandbox);
  const struct pk_event* event = &s->m.event;
  __u64 names = mix_text(s, hash_secret, event->path.start, event->path.size);
  names = mix_text(s, names, event->target.start, event->target.size);
  names = mix_text(s, names, event->through.start, event->through.size);
  s->process.program = mix_halves(names, before ? before->script : 0);
  s->process.script = event->through.size ? names : 0;
  s->process.left_out[0] = before ? before->left_out[0] : 0;
  s->process.left_out[1] = before ? before->left_out[1] : 0;
  return 0;
}

// Makes the event's process, with the matcher's lineage, known from now on.
PK_INLINE void store_process(struct scratch* s, struct pk_sandbox* sandbox, __u32 flags) {
  const struct pk_event* event = &s->m.event;
  s->process.cgroup = sandbox->cgroup;
  s->process.id = event->process;
  s->process.parent_id = event->parent_process;
  s->process.pid = event->pid;
  s->process.flags = flags;
  s->process.lineage = s->m.lineage;
  s->process.reader = hash_reader(s);
  const __u32 tgid = event->host_pid;
  if (bpf_map_update_elem(&processes, &tgid, &s->process, BPF_ANY) != 0) fail_closed(sandbox);
}

PK_INLINE __u64 new_process_id(struct pk_sandbox* sandbox) {
  return __sync_fetch_and_add(&sandbox->processes, 1) + 1;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct* parent, struct task_struct* child) {
  if (child->tgid == parent->tgid) return 0;
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox || sandbox->runtime || (sandbox->attached && !is_workload(sandbox))) return 0;
  struct scratch* s = claim_scratch();
  if (!s) {
    fail_closed(sandbox);
    return 0;
  }
  const int from_workload = is_workload(sandbox);
  struct pk_event* event = &s->m.event;
  begin_event(s, sandbox, PK_FORK);
  pk_descend(&s->m.lineage);
  event->parent_process = event->process;
  event->process = new_process_id(sandbox);
  event->pid = inner_pid(child);
  event->host_pid = child->tgid;
  inherit_program(s, current_process(sandbox));
  store_process(s, sandbox, from_workload ? 0 : PROCESS_STARTING);
  if (from_workload) emit(s, sandbox);
  release_scratch(s);
  return 0;
}

// The arguments go first, so that they have the whole buffer before them.
PK_INLINE void read_arguments(struct scratch* s) {
  struct pk_event* event = &s->m.event;
  const struct mm_struct* mm = BPF_CORE_READ(current_task(), mm);
  const __u64 start = BPF_CORE_READ(mm, arg_start);
  __u64 size = BPF_CORE_READ(mm, arg_end) - start;
  if (size > PK_MAX_ARGS) {
    size = PK_MAX_ARGS;
    event->unknown |= PK_UNKNOWN_ARGS;
  }
  if (bpf_probe_read_user(s->m.text, pk_bound(size, PK_TEXT_BYTES), (const void*)start) != 0) {
    size = 0;
    event->unknown |= PK_UNKNOWN_ARGS;
  }
  event->args.size = size;
  event->text_size = size;
}

PK_INLINE int read_name(struct scratch* s, struct pk_span* span, const char* name) {
  const long size = bpf_probe_read_kernel_str(s->request, PK_MAX_PATH, name);
  return read_joined(s, span, base_of(AT_FDCWD), size > 0 ? size - 1 : 0) && size > 0;
}

PK_INLINE void read_program(struct scratch* s, const struct linux_binprm* exec) {
  struct pk_event* event = &s->m.event;
  const char* name = BPF_CORE_READ(exec, filename);
  const char* interpreter = BPF_CORE_READ(exec, interp);
  int whole = read_path(s, &event->path, path_of(BPF_CORE_READ(exec, file)));
  whole &= read_name(s, &event->target, name);
  if (interpreter != name) {
    if (s->climbed) event->flags |= PK_UNRESOLVED;
    whole &= read_name(s, &event->through, interpreter);
  }
  if (!whole) event->unknown |= PK_UNKNOWN_PROGRAM;
  read_path(s, &event->cwd, base_of(AT_FDCWD));
}

// A pipe that only Picket put there does not count. For `picket exec`, such a pipe is root's and
// sticky, which no launched workload can make one.
PK_INLINE int stdin_is_pipe(const struct pk_sandbox* sandbox) {
  enum { STICKY = 01000 };
  const struct file* input = file_of(0);
  if (!input || file_type(input) != S_IFIFO) return 0;
  const struct inode* inode = BPF_CORE_READ(input, f_inode);
  if (BPF_CORE_READ(inode, i_ino) == sandbox->relay_pipe) return 0;
  return sandbox->attached || !(BPF_CORE_READ(inode, i_mode) & STICKY) ||
         BPF_CORE_READ(inode, i_uid.val) != 0;
}

// Runtimes give their children Unix sockets for pipes, so only IP counts.
PK_INLINE int stdin_is_socket(void) {
  const struct file* input = file_of(0);
  if (!input || file_type(input) != S_IFSOCK) return 0;
  const struct socket* socket = BPF_CORE_READ(input, private_data);
  const __u32 family = BPF_CORE_READ(socket, sk, __sk_common.skc_family);
  return family == AF_INET || family == AF_INET6;
}

PK_GLOBAL int judge_exec(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s && sandbox) pk_judge_exec(&s->m, &sandbox->binding);
  return 0;
}

PK_INLINE void judge_program(struct scratch* s, struct pk_sandbox* sandbox,
                             const struct linux_binprm* exec) {
  read_program(s, exec);
  find_written(s, sandbox, BPF_CORE_READ(exec, file));
  if (stdin_is_pipe(sandbox)) s->m.event.facts |= PK_STDIN_PIPE;
  if (stdin_is_socket()) s->m.event.facts |= PK_STDIN_SOCKET;
  read_traits(s, (__u64)BPF_CORE_READ(exec, file));
  judge_exec(s, sandbox);
}

// Runs after the old program is gone and before the new one's first instruction.
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct* task, int old_pid, struct linux_binprm* exec) {
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox || is_runtime_exec(sandbox)) return 0;
  struct scratch* s = claim_scratch();
  if (!s) {
    fail_closed(sandbox);
    bpf_send_signal(SIGKILL);
    return 0;
  }
  struct pk_event* event = &s->m.event;
  begin_event(s, sandbox, PK_EXEC);
  if (!event->process && !sandbox->runtime) event->process = new_process_id(sandbox);
  read_arguments(s);
  judge_program(s, sandbox, exec);
  name_program(s, sandbox);
  store_process(s, sandbox, 0);
  respond(s, sandbox, NOT_SEEN);
  release_scratch(s);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct* task) {
  const struct signal_struct* signal = task->signal;
  if (signal->live.counter != 0) return 0;
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox) return 0;
  const int of_workload = is_workload(sandbox);
  struct scratch* s = claim_scratch();
  if (s) {
    begin_event(s, sandbox, PK_EXIT);
    report_left_out(&s->m.event, current_process(sandbox));
  }
  // Two last threads can both get here; the one that deletes the entry reports.
  const __u32 tgid = task->tgid;
  const int reports = bpf_map_delete_elem(&processes, &tgid) == 0 && of_workload;
  if (!s) {
    if (reports) count_loss(sandbox);
    return 0;
  }
  s->m.event.number = signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code : task->exit_code;
  if (reports) emit(s, sandbox);
  release_scratch(s);
  return 0;
}

#endif  // PICKET_BPF_HOOKS_PROCESS_H_
