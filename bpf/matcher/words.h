// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Text, eight bytes at a time. Buffers are padded so that the last word can be read whole.
#ifndef PICKET_BPF_MATCHER_WORDS_H_
#define PICKET_BPF_MATCHER_WORDS_H_

#include "bpf/matcher/state.h"

typedef __u64 __attribute__((may_alias)) pk_aliased_word;

PK_INLINE __u64 pk_load(const void* bytes) {
#ifdef __bpf__
  return *(const pk_aliased_word*)bytes;
#else
  __u64 word;
  __builtin_memcpy(&word, bytes, sizeof(word));
  return word;
#endif
}

// 0x80 in each byte that was zero.
PK_INLINE __u64 pk_zero_bytes(__u64 word) {
  const __u64 low = 0x7f7f7f7f7f7f7f7fULL;
  return ~(((word & low) + low) | word | low);
}

// Loads up to `size` bytes as a word. A zero reads as a space, which makes an argument list a
// command line.
PK_INLINE __u64 pk_word(const void* bytes, __u32 size) {
  __u64 word = pk_load(bytes);
  word |= pk_zero_bytes(word) >> 2;
  return size >= 8 ? word : word & ((1ULL << (size * 8)) - 1);
}

// A bit of a node's `first_bytes` or `last_bytes`.
PK_INLINE __u32 pk_byte_class(__u8 byte) { return (byte ? byte : ' ') % 64; }

PK_INLINE __u64 pk_mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 29);
}

// Hashes a segment. The hash only finds an edge, whose bytes are then compared, so a collision
// gains a workload nothing.
PK_INLINE __u32 pk_hash(const __u8* bytes, __u32 size) {
  __u64 hash = size;
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_LITERAL && i < size; i += 8) {
    hash = pk_mix(hash, pk_word(bytes + i, size - i));
  }
  return (__u32)hash;
}

PK_INLINE __u32 pk_bucket(__u32 from, __u32 hash) { return (__u32)pk_mix(pk_mix(1, from), hash); }

#endif  // PICKET_BPF_MATCHER_WORDS_H_
