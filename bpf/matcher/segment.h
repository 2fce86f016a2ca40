// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows every edge of a node that one segment (a path component, an argument) satisfies.
#ifndef PICKET_BPF_MATCHER_SEGMENT_H_
#define PICKET_BPF_MATCHER_SEGMENT_H_

#include "bpf/matcher/state.h"
#include "bpf/matcher/words.h"

PK_INLINE void pk_add_state(struct pk_matcher* m, struct pk_states* states, __u32 node) {
  if (states->count >= PK_MAX_STATES) {
    m->unknown |= m->field;
    return;
  }
  states->nodes[pk_bound(states->count, PK_MAX_STATES)] = node;
  states->count++;
}

PK_GLOBAL __u32 pk_hash_text(struct pk_matcher* m, __u32 start, __u32 size) {
  return m ? pk_hash(pk_text(m, start), size) : 0;
}

PK_GLOBAL int pk_text_equals(struct pk_matcher* m, __u32 start, __u32 literal, __u32 size) {
  if (!m) return 0;
  const __u8* expected = PK_TABLE(__u8, m, literal);
  if (!expected) return 0;
  const __u8* text = pk_text(m, start);
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_LITERAL && i < size; i += 8) {
    if (pk_word(text + i, size - i) != pk_load(expected + i)) return 0;
  }
  return 1;
}

PK_GLOBAL int pk_follow_edge(struct pk_matcher* m, __u32 from, __u32 start, __u32 size,
                             __u32 hash) {
  if (!m) return 0;
  const struct pk_tables* tables = PK_TABLE(struct pk_tables, m, 0);
  if (!tables) return 0;
  const __u32 index = pk_bucket(from, hash) & tables->bucket_mask;
  const struct pk_list* bucket =
      PK_TABLE(struct pk_list, m, tables->buckets + index * sizeof(struct pk_list));
  if (!bucket || !bucket->count) return 0;
  const struct pk_edge* edge = PK_TABLE(struct pk_edge, m, bucket->offset);
  if (!edge) return 0;
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_PROBES && i < bucket->count; ++i, ++edge) {
    if (edge->from == from && edge->hash == hash && edge->size == size &&
        pk_text_equals(m, start, edge->text, size)) {
      pk_add_state(m, &m->next, edge->to);
      break;
    }
  }
  return 0;
}

static long pk_follow_affixes(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  index &= PK_MAX_AFFIX - 1;
  if (!((m->prefix_lengths | m->suffix_lengths) >> index)) return PK_BREAK;
  const __u32 size = index + 1;
  if (m->prefix_lengths >> index & 1) {
    pk_follow_edge(m, m->node + PK_PREFIX, m->segment.start, size,
                   pk_hash_text(m, m->segment.start, size));
  }
  if (m->suffix_lengths >> index & 1) {
    const __u32 start = m->segment.start + m->segment.size - size;
    pk_follow_edge(m, m->node + PK_SUFFIX, start, size, pk_hash_text(m, start, size));
  }
  return PK_CONTINUE;
}

PK_INLINE int pk_token_accepts(struct pk_matcher* m, __u32 token, __u8 byte) {
  if (token < PK_TOKEN_SET) return token == (byte ? byte : ' ');
  byte = byte ? byte : ' ';
  const __u8* bits = PK_TABLE(__u8, m, token - PK_TOKEN_SET + byte / 8);
  return bits && (*bits >> (byte % 8) & 1);
}

// A mismatch goes back to the last star only, which is enough for a glob.
static long pk_glob_step(__u32 index, struct pk_loop* loop) {
  (void)index;
  struct pk_matcher* m = loop->m;
  const __u32* token = PK_TABLE(__u32, m, m->token);
  if (!token || m->glob_steps >= PK_GLOB_STEPS) {
    m->unknown |= m->field;
    return PK_BREAK;
  }
  m->glob_steps++;
  const __u32 end = m->segment.start + m->segment.size;
  const __u8 byte = *pk_text(m, m->cursor);
  if (*token == PK_TOKEN_STAR) {
    m->token += sizeof(*token);
    m->star_token = m->token;
    m->star_cursor = m->cursor;
  } else if (*token == PK_TOKEN_CHARACTER_TAIL) {
    if (m->cursor < end && (byte & 0xc0) == 0x80) {
      m->cursor++;
    } else {
      m->token += sizeof(*token);
    }
  } else if (*token == PK_TOKEN_END && (m->cursor == end || m->star_token == m->token)) {
    m->glob_matched = 1;
    return PK_BREAK;
  } else if (m->cursor < end && pk_token_accepts(m, *token, byte)) {
    m->cursor++;
    m->token += sizeof(*token);
  } else if (m->star_token && m->star_cursor < end) {
    m->token = m->star_token;
    m->cursor = ++m->star_cursor;
  } else {
    return PK_BREAK;
  }
  return PK_CONTINUE;
}

static long pk_follow_glob(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const struct pk_node* node = PK_TABLE(struct pk_node, m, m->node);
  if (!node) return PK_BREAK;
  const struct pk_glob* glob =
      PK_TABLE(struct pk_glob, m, node->globs.offset + index * sizeof(struct pk_glob));
  if (!glob) return PK_BREAK;
  m->token = glob->tokens;
  m->cursor = m->segment.start;
  m->star_token = 0;
  m->glob_matched = 0;
  PK_LOOP(PK_FOREVER, pk_glob_step, m, 0);
  if (m->glob_matched) pk_add_state(m, &m->next, glob->to);
  return PK_CONTINUE;
}

PK_INLINE void pk_set_segment(struct pk_matcher* m, __u32 start, __u32 size) {
  m->segment.start = start;
  m->segment.size = size;
  m->segment_hash = pk_hash_text(m, start, size);
}

// Adds to `m->next` each node that `m->segment` leads to from the node at `offset`.
PK_GLOBAL int pk_step_node(struct pk_matcher* m, __u32 offset) {
  if (!m) return 0;
  const struct pk_node* node = PK_TABLE(struct pk_node, m, offset);
  if (!node) return 0;
  m->node = offset;
  if (node->any) pk_add_state(m, &m->next, node->any);
  if (node->has_literals && m->segment.size <= PK_MAX_LITERAL) {
    pk_follow_edge(m, offset + PK_LITERAL, m->segment.start, m->segment.size, m->segment_hash);
  }
  m->prefix_lengths = node->first_bytes >> pk_byte_class(*pk_text(m, m->segment.start)) & 1
                          ? node->prefix_lengths
                          : 0;
  m->suffix_lengths =
      node->last_bytes >> pk_byte_class(*pk_text(m, m->segment.start + m->segment.size - 1)) & 1
          ? node->suffix_lengths
          : 0;
  if (m->prefix_lengths | m->suffix_lengths) {
    const __u32 longest = m->segment.size < PK_MAX_AFFIX ? m->segment.size : (__u32)PK_MAX_AFFIX;
    PK_LOOP(longest, pk_follow_affixes, m, 0);
  }
  if (node->globs.count) PK_LOOP(node->globs.count, pk_follow_glob, m, 0);
  return 0;
}

#endif  // PICKET_BPF_MATCHER_SEGMENT_H_
