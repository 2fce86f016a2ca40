// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the tests that a path, a text or an argument list satisfies.
#ifndef PICKET_BPF_MATCHER_SUBJECT_H_
#define PICKET_BPF_MATCHER_SUBJECT_H_

#include "bpf/matcher/folder.h"
#include "bpf/matcher/segment.h"
#include "bpf/matcher/state.h"
#include "bpf/matcher/words.h"

PK_INLINE int pk_is_hit(const struct pk_matcher* m, __u32 test) {
  return (int)(m->hit_bits[pk_bound(test / 64, PK_MAX_TESTS / 64)] >> (test % 64) & 1);
}

PK_INLINE void pk_add_hit(struct pk_matcher* m, __u32 test) {
  if (pk_is_hit(m, test)) return;
  m->hit_bits[pk_bound(test / 64, PK_MAX_TESTS / 64)] |= 1ULL << (test % 64);
  // Past the list's end only the count grows, and then every rule is tried.
  if (m->hit_count < PK_MAX_HITS) m->hits[pk_bound(m->hit_count, PK_MAX_HITS)] = (__u16)test;
  m->hit_count++;
}

static long pk_hit_test(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const __u32* test = PK_TABLE(__u32, m, m->marking.offset + index * sizeof(__u32));
  if (test) pk_add_hit(m, *test);
  return PK_CONTINUE;
}

PK_INLINE void pk_hit_tests(struct pk_matcher* m, const struct pk_list* tests) {
  m->marking = *tests;
  if (tests->count) PK_LOOP(tests->count, pk_hit_test, m, 0);
}

// The active states are those of `current` followed by those of `deep`.
PK_INLINE __u32 pk_active_state(const struct pk_matcher* m, __u32 index) {
  if (index < m->current.count) return m->current.nodes[pk_bound(index, PK_MAX_STATES)];
  index -= m->current.count;
  return index < m->deep.count ? m->deep.nodes[pk_bound(index, PK_MAX_STATES)] : 0;
}

PK_GLOBAL int pk_has_state(const struct pk_states* states, __u32 node) {
  if (!states) return 0;
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_STATES && i < states->count; ++i) {
    if (states->nodes[i] == node) return 1;
  }
  return 0;
}

// `**` also matches nothing, so it is active as soon as the node before it is.
PK_INLINE void pk_enter_deep(struct pk_matcher* m, const struct pk_node* node) {
  if (node->deep && !pk_has_state(&m->deep, node->deep)) pk_add_state(m, &m->deep, node->deep);
}

static long pk_accept_state(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const __u32 state = pk_active_state(m, index);
  const struct pk_node* node = PK_TABLE(struct pk_node, m, state);
  if (!state || !node) return PK_BREAK;
  pk_enter_deep(m, node);
  pk_hit_tests(m, &node->tests);
  return PK_CONTINUE;
}

PK_INLINE void pk_promote_next(struct pk_matcher* m) {
  pk_copy_states(&m->current, &m->next);
  m->next.count = 0;
}

static long pk_scan_word(__u32 index, struct pk_loop* loop) {
  (void)index;
  struct pk_matcher* m = loop->m;
  if (m->scan >= m->end) return PK_BREAK;
  const __u64 found =
      pk_zero_bytes(pk_load(pk_text(m, m->scan)) ^ (m->separator * 0x0101010101010101ULL));
  // The multiplication counts the bytes below the lowest set bit; BPF has no instruction for it.
  m->scan += found ? (__u32)((((found & -found) >> 7) * 0x0001020304050607ULL) >> 56) : 8;
  return found ? PK_BREAK : PK_CONTINUE;
}

// Takes the text up to the next `separator` as the segment, and moves past both.
PK_GLOBAL int pk_take_segment(struct pk_matcher* m, __u32 separator) {
  if (!m) return 0;
  m->scan = m->position;
  m->separator = separator;
  PK_LOOP(PK_FOREVER, pk_scan_word, m, 0);
  const __u32 end = m->scan < m->end ? m->scan : m->end;
  pk_set_segment(m, m->position, end - m->position);
  m->position = end + 1;
  return 0;
}

static long pk_compare_anchor(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const __u32 anchor = pk_bound(m->anchor, 2);
  const __u32 offset = pk_bound(index * 8ULL, PK_MAX_ANCHOR);
  const __u32 left = loop->binding->anchor_sizes[anchor] - offset;
  if (pk_word(pk_text(m, m->position + offset), left) ==
      pk_word(loop->binding->anchors[anchor] + offset, left)) {
    return PK_CONTINUE;
  }
  m->anchor_ends[anchor] = 0;
  return PK_BREAK;
}

PK_INLINE __u32 pk_root_node(const struct pk_matcher* m, __u32 anchor) {
  const struct pk_tables* tables = PK_TABLE(struct pk_tables, m, 0);
  return tables ? tables->roots[pk_bound(m->root, PK_ROOTS)][anchor] : 0;
}

// Notes the position at which the path will have spelled out the anchor, if it starts with it.
PK_INLINE void pk_find_anchor(struct pk_matcher* m, struct pk_binding* binding, __u32 anchor) {
  const __u32 size = binding->anchor_sizes[anchor];
  m->anchor_ends[anchor] = 0;
  if (size > m->end - m->position || !pk_root_node(m, anchor)) return;
  m->anchor = anchor;
  m->anchor_ends[anchor] = m->position + size + 1;
  PK_LOOP((size + 7) / 8, pk_compare_anchor, m, binding);
}

PK_INLINE void pk_enter_anchor(struct pk_matcher* m, __u32 anchor) {
  if (m->anchor_ends[anchor] && m->position == m->anchor_ends[anchor]) {
    pk_add_state(m, &m->next, pk_root_node(m, anchor));
  }
}

PK_INLINE void pk_enter_component(struct pk_matcher* m) {
  pk_take_segment(m, '/');
  m->stepped = 0;
  if (m->root == PK_ROOT_FILE && m->position >= m->end) pk_save_folder(m);
}

// Steps one active state over the component, or moves on to the next component. One loop does
// both, because BPF allows only eight nested calls.
static long pk_path_step(__u32 index, struct pk_loop* loop) {
  (void)index;
  struct pk_matcher* m = loop->m;
  const __u32 state = pk_active_state(m, m->stepped++);
  if (state) {
    const struct pk_node* node = PK_TABLE(struct pk_node, m, state);
    if (node) pk_enter_deep(m, node);
    pk_step_node(m, state);
    return PK_CONTINUE;
  }
  pk_enter_anchor(m, PK_AT_WORKSPACE);
  pk_enter_anchor(m, PK_AT_HOME);
  pk_promote_next(m);
  if (m->position >= m->end) return PK_BREAK;
  pk_enter_component(m);
  return PK_CONTINUE;
}

PK_INLINE void pk_begin_subject(struct pk_matcher* m, __u32 root, __u32 start, __u32 size) {
  m->root = root;
  m->start = start;
  m->resumed = 0;
  m->position = start;
  m->end = start + size;
  m->current.count = 0;
  m->next.count = 0;
  m->deep.count = 0;
}

// Leaves the states that the path ended in active, for judging a move.
PK_GLOBAL int pk_match_path(struct pk_matcher* m, struct pk_binding* binding, __u32 root,
                            __u32 start, __u32 size) {
  if (!m || !binding) return 0;
  pk_begin_subject(m, root, start, size);
  if (!size) return 0;
  pk_find_anchor(m, binding, PK_AT_WORKSPACE);
  pk_find_anchor(m, binding, PK_AT_HOME);
  const __u32 node = pk_root_node(m, PK_AT_ROOT);
  if (node) {
    pk_add_state(m, &m->next, node);
  } else if (!m->anchor_ends[PK_AT_WORKSPACE] && !m->anchor_ends[PK_AT_HOME]) {
    return 0;
  }
  if (*pk_text(m, start) == '/') m->position++;
  if (root == PK_ROOT_FILE && pk_resume_folder(m)) pk_enter_component(m);
  PK_LOOP(PK_FOREVER, pk_path_step, m, 0);
  PK_LOOP(2 * PK_MAX_STATES, pk_accept_state, m, 0);
  return 0;
}

PK_INLINE void pk_match_segment(struct pk_matcher* m) {
  pk_step_node(m, pk_root_node(m, PK_AT_ROOT));
  pk_promote_next(m);
  PK_LOOP(PK_MAX_STATES, pk_accept_state, m, 0);
}

// Matches the text as one segment, in which `/` is not special.
PK_GLOBAL int pk_match_text(struct pk_matcher* m, __u32 root, __u32 start, __u32 size) {
  if (!m) return 0;
  pk_begin_subject(m, root, start, size);
  if (!size || !pk_root_node(m, PK_AT_ROOT)) return 0;
  pk_set_segment(m, start, size);
  pk_match_segment(m);
  return 0;
}

static long pk_match_argument(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  if (m->position >= m->end) return PK_BREAK;
  pk_take_segment(m, 0);
  if (index > 0) pk_match_segment(m);
  return PK_CONTINUE;
}

static long pk_skip_component(__u32 index, struct pk_loop* loop) {
  (void)index;
  pk_take_segment(loop->m, '/');
  return loop->m->position >= loop->m->end ? PK_BREAK : PK_CONTINUE;
}

// Takes the last component of a path as the segment.
PK_GLOBAL int pk_take_name(struct pk_matcher* m, __u32 start, __u32 size) {
  if (!m) return 0;
  m->position = start;
  m->end = start + size;
  PK_LOOP(PK_FOREVER, pk_skip_component, m, 0);
  return 0;
}

// A command is matched as people type it, too: without the folder of its program, and without
// the one or two words that the kernel puts before a script.
PK_INLINE void pk_match_command(struct pk_matcher* m) {
  const struct pk_event* event = &m->event;
  const __u32 end = event->args.start + event->args.size - 1;
  pk_take_name(m, event->target.start, event->target.size);
  const __u32 script = m->segment_hash;
  m->word = event->args.start;
  for (int index = 0; index < 3 && m->word < end; ++index) {
    const __u32 start = m->word;
    m->position = start;
    m->end = end;
    pk_take_segment(m, 0);
    m->word = m->position;
    pk_take_name(m, start, m->segment.size);
    const __u32 name = m->segment.start;
    if (index == 0 || m->segment_hash == script) {
      pk_match_text(m, PK_ROOT_COMMAND, start, end - start);
      if (name != start) pk_match_text(m, PK_ROOT_COMMAND, name, end - name);
    }
    if (!event->through.size) break;
  }
}

PK_INLINE void pk_match_arguments(struct pk_matcher* m) {
  const struct pk_span* args = &m->event.args;
  m->field = PK_UNKNOWN_ARGS;
  m->root = PK_ROOT_COMMAND;
  if (args->size && pk_root_node(m, PK_AT_ROOT)) pk_match_command(m);
  pk_begin_subject(m, PK_ROOT_ARG, args->start, args->size);
  if (pk_root_node(m, PK_AT_ROOT)) PK_LOOP(PK_FOREVER, pk_match_argument, m, 0);
}

static long pk_clear_hit(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const __u32 word =
      m->hit_count > PK_MAX_HITS ? index : m->hits[pk_bound(index, PK_MAX_HITS)] / 64;
  m->hit_bits[pk_bound(word, PK_MAX_TESTS / 64)] = 0;
  return PK_CONTINUE;
}

// Forgets the last subject.
PK_GLOBAL int pk_begin_pass(struct pk_matcher* m) {
  if (!m) return 0;
  PK_LOOP(m->hit_count > PK_MAX_HITS ? PK_MAX_TESTS / 64 : m->hit_count, pk_clear_hit, m, 0);
  m->hit_count = 0;
  m->unknown = m->event.unknown;
  return 0;
}

#endif  // PICKET_BPF_MATCHER_SUBJECT_H_
