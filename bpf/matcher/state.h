// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The matcher's working memory, and the few primitives that differ between BPF and the host.
//
// Loop variables live in `pk_matcher`, not on the stack: the verifier does not track map memory,
// so it checks each loop body once. For the same reason most steps are global functions, which it
// checks apart from their callers, and which must test their pointers.
#ifndef PICKET_BPF_MATCHER_STATE_H_
#define PICKET_BPF_MATCHER_STATE_H_

#include "bpf/abi.h"

#ifdef __bpf__
#include "bpf/prelude.h"
#endif

enum {
  PK_TEXT_BYTES = 1 << 16,
  PK_MAX_STATES = 64,
  PK_MAX_HITS = 1024,
  PK_MAX_FOLDER = 256,
  PK_GLOB_STEPS = 1 << 20,  // for one event; past it the field counts as too long
  PK_FOREVER = 1 << 23,     // the most that bpf_loop allows
};

struct pk_states {
  __u32 count;
  __u32 nodes[PK_MAX_STATES];
};

// Where the walk of the last file's path stood before its last component. It follows from this text
// alone, so no rename can make it wrong.
struct pk_folder {
  __u64 owner;
  __u64 tables;
  __u32 generation;
  __u32 size;  // with its last slash; 0 while there is none
  struct pk_states current;
  struct pk_states deep;
  __u64 text[PK_MAX_FOLDER / 8];
};

struct pk_matcher {
  // Adjacent, so that an event leaves in one copy.
  struct pk_event event;
  __u8 text[PK_TEXT_BYTES + 16 + PK_MAX_PATH];

  struct pk_lineage lineage;
  __u64 tables;
  __u64 owner;  // differs between sandboxes, whose anchors may, and where an address is reused for
                // other tables
  __u32 field;  // the pk_unknown bit of the subject being matched
  __u32 unknown;  // as in the event, but for this pass alone
  __u32 access;
  // For a first look, which only asks whether a refusal is certain.
  __u32 trial;   // rates are read, not counted
  __u32 unseen;  // pk_unknown bits of fields that keep a rule from matching

  // Walking a subject.
  __u32 root;
  __u32 position;
  __u32 end;
  __u32 anchor_ends[2];
  struct pk_span segment;
  __u32 segment_hash;
  __u32 stepped;
  __u32 node;
  struct pk_states current;
  struct pk_states next;
  struct pk_states deep;
  struct pk_states destination;
  __u32 scan;
  __u32 separator;
  __u32 word;
  __u32 anchor;
  __u32 start;
  __u32 resumed;  // the position that `folder` gave
  __u64 prefix_lengths;
  __u64 suffix_lengths;
  struct pk_folder folder;

  // Reading a command.
  __u32 grammar;
  __u32 word_end;
  __u32 value_end;  // of the word after an option
  __u32 letter;     // the position in a bundle of short options, or 0
  __u32 skipped_words;
  __u32 has_only_operands;

  // Running a glob.
  __u32 glob_steps;
  __u32 token;
  __u32 cursor;
  __u32 star_token;
  __u32 star_cursor;
  __u32 glob_matched;

  // The tests that hold.
  struct pk_list marking;
  __u32 hit_count;
  __u16 hits[PK_MAX_HITS];
  __u64 hit_bits[PK_MAX_TESTS / 64];

  // Judging rules.
  struct pk_list judging;
  __u32 terms;
  __u8 in_except;
  __u8 group_holds;
  __u8 clause_holds;
  __u8 rule_holds;
  __u64 counted_rates;
  __u32 pass;
  __u32 sought;
  __u32 found;
  __u32 left_behind;
  __u32 covered_count;
  __u16 covered[PK_MAX_MATCHED];
  __u16 matched[PK_MAX_MATCHED];
};

struct pk_loop {
  struct pk_matcher* m;
  struct pk_binding* binding;
};

#define PK_INLINE static inline __attribute__((always_inline))

#ifdef __bpf__

#define PK_GLOBAL __attribute__((noinline))

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, PK_ARENA_BYTES + 4096);
} arena SEC(".maps");

// The barrier keeps the compiler from dropping a mask that only the verifier needs.
PK_INLINE __u64 pk_bound(__u64 index, __u64 size) {
  asm volatile("" : "+r"(index));
  return index & (size - 1);
}

PK_INLINE const void* pk_table_at(const struct pk_matcher* m, __u32 offset) {
  __u32 zero = 0;
  const __u8* base = bpf_map_lookup_elem(&arena, &zero);
  return base ? base + pk_bound(m->tables + offset, PK_ARENA_BYTES) : 0;
}

#define PK_REPEAT(times, body, loop) bpf_loop(times, body, loop, 0)

#else

#define PK_GLOBAL static

PK_INLINE __u64 pk_bound(__u64 index, __u64 size) { return index & (size - 1); }

PK_INLINE const void* pk_table_at(const struct pk_matcher* m, __u32 offset) {
  return (const __u8*)m->tables + offset;  // NOLINT(performance-no-int-to-ptr)
}

PK_INLINE void pk_repeat(__u32 times, long (*body)(__u32, struct pk_loop*), struct pk_loop* loop) {
  for (__u32 i = 0; i < times && !body(i, loop); ++i) {
  }
}
#define PK_REPEAT pk_repeat

#endif

#define PK_TABLE(type, m, offset) ((const type*)pk_table_at(m, offset))

// What a loop body returns.
enum { PK_CONTINUE, PK_BREAK };

// Runs `body` up to `times` times.
#define PK_LOOP(times, body, matcher, sandbox_binding) \
  do {                                                 \
    struct pk_loop loop_ = {matcher, sandbox_binding}; \
    PK_REPEAT(times, body, &loop_);                    \
  } while (0)

PK_INLINE __u8* pk_text(struct pk_matcher* m, __u32 offset) {
  return m->text + pk_bound(offset, PK_TEXT_BYTES);
}

#endif  // PICKET_BPF_MATCHER_STATE_H_
