// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads an argument list as its program would: a subcommand, options with their values, and
// operands.
//
// The tree of grammars has a node for each known program, and below it one for each subcommand.
// Such a node's `any` leads to the options that take a value. It has a `deep` if a subcommand comes
// next, which is the grammar of those that it does not list.
#ifndef PICKET_BPF_MATCHER_COMMAND_H_
#define PICKET_BPF_MATCHER_COMMAND_H_

#include "bpf/matcher/subject.h"

PK_INLINE __u32 pk_spare_root(const struct pk_matcher* m, __u32 root, __u32 slot) {
  const struct pk_tables* tables = PK_TABLE(struct pk_tables, m, 0);
  return tables ? tables->roots[root][pk_bound(slot, PK_ANCHORS)] : 0;
}

// Returns the node that this text leads to from `node`, as a literal, or 0.
PK_GLOBAL __u32 pk_literal_child(struct pk_matcher* m, __u32 node, __u32 start, __u32 size) {
  if (!m || !node || size > PK_MAX_LITERAL) return 0;
  pk_follow_edge(m, node + PK_LITERAL, start, size, pk_hash_text(m, start, size));
  const __u32 child = m->next.count ? m->next.nodes[0] : 0;
  m->next.count = 0;
  return child;
}

PK_GLOBAL int pk_match_word(struct pk_matcher* m, __u32 tree, __u32 start, __u32 size) {
  const __u32 node = m ? pk_spare_root(m, PK_ROOT_ARG, tree) : 0;
  if (!node) return 0;
  pk_set_segment(m, start, size);
  pk_step_node(m, node);
  pk_promote_next(m);
  PK_LOOP(PK_MAX_STATES, pk_accept_state, m, 0);
  return 0;
}

// Takes the segment as the next word of the subcommand. `destination` has the states so far.
PK_GLOBAL int pk_step_subcommand(struct pk_matcher* m) {
  if (!m) return 0;
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_STATES && i < m->destination.count; ++i)
    pk_step_node(m, m->destination.nodes[i]);
  pk_promote_next(m);
  pk_copy_states(&m->destination, &m->current);
  PK_LOOP(PK_MAX_STATES, pk_accept_state, m, 0);
  return 0;
}

PK_GLOBAL int pk_takes_value(struct pk_matcher* m, __u32 start, __u32 size) {
  const struct pk_node* grammar = m && m->grammar ? PK_TABLE(struct pk_node, m, m->grammar) : 0;
  return grammar && pk_literal_child(m, grammar->any, start, size) != 0;
}

PK_INLINE void pk_read_operand(struct pk_matcher* m) {
  if (m->destination.count) pk_step_subcommand(m);
  const struct pk_node* grammar = m->grammar ? PK_TABLE(struct pk_node, m, m->grammar) : 0;
  if (grammar && grammar->deep) {
    const __u32 other = grammar->deep;
    const __u32 listed = pk_literal_child(m, m->grammar, m->word, m->word_end - m->word);
    m->grammar = listed ? listed : other;
  } else {
    pk_match_word(m, PK_TREE_OPERANDS, m->word, m->word_end - m->word);
  }
}

// Finds where the next word ends, and returns where the option's name does.
PK_GLOBAL __u32 pk_measure_option(struct pk_matcher* m) {
  if (!m) return 0;
  const __u32 end = m->end;
  m->value_end = m->word_end;
  if (m->position < end) {
    pk_take_segment(m, 0);
    m->value_end = m->position - 1;
  }
  m->position = m->word;
  m->end = m->word_end;
  pk_take_segment(m, '=');
  m->position = m->word_end + 1;
  m->end = end;
  return m->word + m->segment.size;
}

// An option is matched by its name, and again with what may be its value.
PK_INLINE void pk_read_option(struct pk_matcher* m) {
  const __u32 name_end = pk_measure_option(m);
  const int is_bare = name_end == m->word_end;
  pk_match_word(m, PK_TREE_OPTIONS, m->word, name_end - m->word);
  pk_match_word(m, PK_TREE_OPTIONS, m->word, (is_bare ? m->value_end : m->word_end) - m->word);
  if (pk_takes_value(m, m->word, name_end - m->word)) {
    m->skipped_words = is_bare;
  } else if (*pk_text(m, m->word + 1) != '-') {
    m->letter = m->word + 1;
  }
}

// One of a bundle of short options. Their patterns have no dash.
PK_INLINE void pk_read_letter(struct pk_matcher* m) {
  const __u8 byte = *pk_text(m, m->letter);
  if (m->letter >= m->word_end || ((__u8)((byte | 32) - 'a') >= 26 && (__u8)(byte - '0') >= 10)) {
    m->letter = 0;
    return;
  }
  const int is_last = m->letter + 1 == m->word_end;
  pk_match_word(m, PK_TREE_OPTIONS, m->letter, 1);
  pk_match_word(m, PK_TREE_OPTIONS, m->letter, (is_last ? m->value_end : m->word_end) - m->letter);
  if (pk_takes_value(m, m->letter, 1)) {
    m->skipped_words = is_last;
    m->letter = 0;
  } else {
    m->letter++;
  }
}

// Reads a letter or a word. One loop does both, because BPF allows only eight nested calls.
static long pk_command_step(__u32 index, struct pk_loop* loop) {
  (void)index;
  struct pk_matcher* m = loop->m;
  if (m->letter) {
    pk_read_letter(m);
    return PK_CONTINUE;
  }
  if (m->position >= m->end) return PK_BREAK;
  m->word = m->position;
  pk_take_segment(m, 0);
  m->word_end = m->position - 1;
  if (m->skipped_words) {
    m->skipped_words--;
  } else if (m->has_only_operands || m->segment.size < 2 || *pk_text(m, m->word) != '-') {
    pk_read_operand(m);
  } else if (m->segment.size == 2 && *pk_text(m, m->word + 1) == '-') {
    m->has_only_operands = 1;
  } else {
    pk_read_option(m);
  }
  return PK_CONTINUE;
}

// Chooses the grammar, and counts the words that name the program: the kernel puts one or two
// before a script's name.
PK_GLOBAL int pk_begin_command(struct pk_matcher* m) {
  if (!m) return 0;
  const struct pk_event* event = &m->event;
  const __u32 grammars = pk_spare_root(m, PK_ROOT_COMMAND, PK_TREE_GRAMMARS);
  pk_take_name(m, event->path.start, event->path.size);
  m->grammar = pk_literal_child(m, grammars, m->segment.start, m->segment.size);
  pk_take_name(m, event->target.start, event->target.size);
  const __u32 script = m->segment_hash;
  if (!m->grammar) m->grammar = pk_literal_child(m, grammars, m->segment.start, m->segment.size);
  m->skipped_words = 1;
  m->word = event->args.start;
  for (__u32 words = 1; words <= 3 && event->through.size; ++words) {
    m->position = m->word;
    m->end = event->args.start + event->args.size;
    if (m->position >= m->end) break;
    pk_take_segment(m, 0);
    m->word = m->position;
    pk_take_name(m, m->segment.start, m->segment.size);
    if (words == 1 || m->segment_hash != script) continue;
    m->skipped_words = words;
    break;
  }
  return 0;
}

PK_INLINE void pk_match_meaning(struct pk_matcher* m) {
  if (!pk_spare_root(m, PK_ROOT_COMMAND, PK_TREE_GRAMMARS)) return;
  pk_begin_command(m);
  pk_begin_subject(m, PK_ROOT_ARG, m->event.args.start, m->event.args.size);
  m->letter = 0;
  m->has_only_operands = 0;
  m->destination.nodes[0] = pk_spare_root(m, PK_ROOT_ARG, PK_TREE_SUBCOMMANDS);
  m->destination.count = m->destination.nodes[0] != 0;
  PK_LOOP(PK_FOREVER, pk_command_step, m, 0);
}

#endif  // PICKET_BPF_MATCHER_COMMAND_H_
