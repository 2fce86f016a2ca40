// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The decision, shared by every hook and by user space. Call pk_begin, fill in `m->event` and its
// text, then call the function for its kind. The verdict is left in the event.
#ifndef PICKET_BPF_MATCHER_JUDGE_H_
#define PICKET_BPF_MATCHER_JUDGE_H_

#include <linux/errno.h>

#include "bpf/matcher/command.h"
#include "bpf/matcher/rules.h"
#include "bpf/matcher/state.h"
#include "bpf/matcher/subject.h"

PK_INLINE void pk_begin(struct pk_matcher* m, const struct pk_binding* binding, __u8 kind) {
  __builtin_memset(&m->event, 0, sizeof(m->event));
  m->event.kind = kind;
  m->event.marks = binding->marks;
  m->event.generation = binding->generation;
  m->tables = binding->tables;
  m->trial = 0;
  m->unseen = 0;
  m->glob_steps = 0;
  m->counted_rates = 0;
  m->covered_count = 0;
}

// Ends a trial, so that the event can be judged again.
PK_INLINE void pk_forget_verdict(struct pk_matcher* m) {
  m->event.matched_count = 0;
  m->event.new_marks = 0;
  m->event.deciding_rule = 0;
  m->event.verdict = PK_RECORD;
  m->event.enforced = PK_RECORD;
  m->trial = 0;
  m->glob_steps = 0;
  m->counted_rates = 0;
  m->covered_count = 0;
}

PK_INLINE void pk_match_span(struct pk_matcher* m, struct pk_binding* binding, __u32 root,
                             const struct pk_span* path) {
  pk_match_path(m, binding, root, path->start, path->size);
}

// Makes `lineage` that of a new child of the process that it described.
PK_INLINE void pk_descend(struct pk_lineage* lineage) {
  for (int i = 0; i < PK_LINEAGE_WORDS; ++i) {
    lineage->parent[i] = lineage->self[i];
    lineage->ancestors[i] |= lineage->self[i];
    lineage->script[i] = 0;
  }
  lineage->unknown &= ~(__u64)PK_UNKNOWN_PARENT;
  if (lineage->unknown & PK_UNKNOWN_PROGRAM) {
    lineage->unknown |= PK_UNKNOWN_PARENT | PK_UNKNOWN_ANCESTOR;
  }
}

// Matches the event's program by each of its names, and makes it the process's own.
PK_INLINE void pk_become_program(struct pk_matcher* m, struct pk_binding* binding) {
  const struct pk_event* event = &m->event;
  pk_begin_pass(m);
  m->field = PK_UNKNOWN_PROGRAM;
  pk_match_span(m, binding, PK_ROOT_PROGRAM, &event->target);
  // A script keeps its name through one more exec, as `#!/usr/bin/env node` needs.
  const __u64 if_script = event->through.size ? ~0ULL : 0;
  for (int i = 0; i < PK_LINEAGE_WORDS; ++i) {
    m->lineage.self[i] = m->lineage.script[i];
    m->lineage.script[i] = m->hit_bits[i] & if_script;
  }
  pk_match_span(m, binding, PK_ROOT_PROGRAM, &event->path);
  pk_match_span(m, binding, PK_ROOT_PROGRAM, &event->through);
  pk_match_span(m, binding, PK_ROOT_TRUSTED, &event->path);
  // A script has no other path. With `..` in it, a link could make it lie.
  if (event->through.size && !(event->flags & PK_UNRESOLVED)) {
    pk_match_span(m, binding, PK_ROOT_TRUSTED, &event->target);
  }
  for (int i = 0; i < PK_LINEAGE_WORDS; ++i) m->lineage.self[i] |= m->hit_bits[i];
  m->lineage.unknown &= ~(__u64)PK_UNKNOWN_PROGRAM;
  m->lineage.unknown |= m->unknown & PK_UNKNOWN_PROGRAM;
}

PK_INLINE void pk_judge_exec(struct pk_matcher* m, struct pk_binding* binding) {
  m->event.unknown |= m->lineage.unknown & ~(__u64)PK_UNKNOWN_PROGRAM;
  pk_become_program(m, binding);
  pk_match_arguments(m);
  pk_match_meaning(m);
  pk_judge_rules(m, binding, PK_PASS_APPLY);
}

PK_INLINE void pk_match_file(struct pk_matcher* m, struct pk_binding* binding,
                             const struct pk_span* path) {
  pk_begin_pass(m);
  m->field = PK_UNKNOWN_PATH;
  pk_match_span(m, binding, PK_ROOT_FILE, path);
}

static long pk_note_destination(__u32 index, struct pk_loop* loop) {
  const __u32 state = pk_active_state(loop->m, index);
  if (!state) return PK_BREAK;
  pk_add_state(loop->m, &loop->m->destination, state);
  return PK_CONTINUE;
}

static long pk_hit_left_behind(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const __u32 state = pk_active_state(m, index);
  const struct pk_node* node = PK_TABLE(struct pk_node, m, state);
  if (!state || !node) return PK_BREAK;
  if (node->below.count && !pk_has_state(&m->destination, state)) {
    pk_hit_tests(m, &node->below);
    m->left_behind = 1;
  }
  return PK_CONTINUE;
}

// Moving a file, or a folder above it, out of a read rule's reach counts as reading it.
PK_INLINE void pk_judge_move(struct pk_matcher* m, struct pk_binding* binding,
                             const struct pk_span* from, const struct pk_span* to) {
  const __u32 matched_before = m->event.matched_count;
  m->access = PK_READ;
  m->covered_count = 0;
  m->destination.count = 0;
  pk_match_file(m, binding, to);
  PK_LOOP(2 * PK_MAX_STATES, pk_note_destination, m, 0);
  if (!(m->unknown & PK_UNKNOWN_PATH)) pk_judge_rules(m, binding, PK_PASS_COVER);

  pk_match_file(m, binding, from);
  pk_judge_rules(m, binding, PK_PASS_UNCOVERED);

  // A pattern that was under way at the source, and is not at the destination, has lost whatever
  // lies below.
  m->left_behind = 0;
  if (m->event.access & PK_RENAME) PK_LOOP(2 * PK_MAX_STATES, pk_hit_left_behind, m, 0);
  if (m->left_behind) pk_judge_rules(m, binding, PK_PASS_APPLY);
  if (m->event.matched_count > matched_before) m->event.access |= PK_READ;
}

PK_INLINE void pk_judge_file(struct pk_matcher* m, struct pk_binding* binding) {
  struct pk_event* event = &m->event;
  event->unknown |= m->lineage.unknown;
  m->access = event->access;
  pk_match_file(m, binding, &event->path);
  pk_judge_rules(m, binding, PK_PASS_APPLY);
  if (!event->target.size) return;
  pk_match_file(m, binding, &event->target);
  pk_judge_rules(m, binding, PK_PASS_APPLY);
  // A mount that is in a move's way must not hide the attempt.
  if (event->error && event->error != EBUSY && event->error != EXDEV && event->error != EROFS)
    return;
  pk_judge_move(m, binding, &event->path, &event->target);
  if (event->flags & PK_EXCHANGE) pk_judge_move(m, binding, &event->target, &event->path);
}

PK_INLINE void pk_match_peer(struct pk_matcher* m, struct pk_binding* binding, int has_path) {
  m->field = PK_UNKNOWN_PATH;
  if (has_path) pk_match_span(m, binding, PK_ROOT_SOCKET, &m->event.path);
  m->field = PK_UNKNOWN_HOST;
  pk_match_text(m, PK_ROOT_HOST, m->event.host.start, m->event.host.size);
  if (has_path) pk_match_text(m, PK_ROOT_METHOD, m->event.target.start, m->event.target.size);
}

PK_INLINE void pk_judge_peer(struct pk_matcher* m, struct pk_binding* binding, int has_path) {
  m->event.unknown |= m->lineage.unknown;
  pk_begin_pass(m);
  pk_match_peer(m, binding, has_path);
  pk_judge_rules(m, binding, PK_PASS_APPLY);
}

// Also judges listeners, look-ups and HTTP requests.
PK_INLINE void pk_judge_connect(struct pk_matcher* m, struct pk_binding* binding) {
  pk_judge_peer(m, binding, 1);
}

PK_INLINE void pk_judge_syscall(struct pk_matcher* m, struct pk_binding* binding) {
  m->event.unknown |= m->lineage.unknown;
  pk_begin_pass(m);
  pk_judge_rules(m, binding, PK_PASS_APPLY);
}

#endif  // PICKET_BPF_MATCHER_JUDGE_H_
