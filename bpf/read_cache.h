// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The reads that matched no rule and have been reported, so that a repeat needs neither a path nor
// an event. A key is a hash of all that the verdict depends on, under a secret of the sensor's.
// Nothing is ever removed: whatever could change a verdict changes the key.
#ifndef PICKET_BPF_READ_CACHE_H_
#define PICKET_BPF_READ_CACHE_H_

#include "bpf/paths.h"
#include "bpf/stamps.h"

enum {
  READ_BUCKET_BITS = 17,
  READ_WAYS = 4,
  MAX_CACHED_DEPTH = 28,  // names and mounts above a file
  MAX_LEFT_OUT = 4096,    // then a repeat is reported, with the count
};

const volatile __u64 hash_secret = 0;

struct read_bucket {
  __u64 keys[READ_WAYS];
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1 << READ_BUCKET_BITS);
  __type(key, __u32);
  __type(value, struct read_bucket);
} reads SEC(".maps");

// In halves, since a change in the top bit of a word would pass through pk_mix predictably.
PK_INLINE __u64 mix_halves(__u64 hash, __u64 word) {
  return pk_mix(pk_mix(hash, (__u32)word), word >> 32);
}

static long hash_text_word(__u32 index, struct walk* walk) {
  struct scratch* s = walk->s;
  const __u32 at = index * 8;
  s->path_hash = mix_halves(s->path_hash,
                            pk_word(pk_text(&s->m, s->hashing.start + at), s->hashing.size - at));
  return PK_CONTINUE;
}

// Adds a part of the event's text to the hash.
PK_GLOBAL __u64 mix_text(struct scratch* s, __u64 hash, __u32 start, __u32 size) {
  if (!s) return 0;
  struct walk walk = {s};
  s->hashing = (struct pk_span){start, size};
  s->path_hash = pk_mix(hash, size);
  bpf_loop((size + 7) / 8, hash_text_word, &walk, 0);
  return s->path_hash;
}

// The `reader` of the scratch process.
PK_GLOBAL __u64 hash_reader(const struct scratch* s) {
  if (!s || !s->process.program) return 0;
  const __u64* words = (const __u64*)&s->process.lineage;
  __u64 hash = s->process.program;
#pragma nounroll
  for (__u32 i = 0; i < sizeof(struct pk_lineage) / sizeof(*words); ++i)
    hash = mix_halves(hash, words[i]);
  return hash;
}

// What every key of this process starts from now, or 0 if its reads are not cached.
PK_INLINE __u64 key_of_reader(const struct pk_sandbox* sandbox, const struct pk_process* process) {
  if (!process || !process->reader || !sandbox->read_epoch || sandbox->state != PK_RUNNING)
    return 0;
  const __u64 key = pk_mix(process->reader ^ sandbox->read_epoch, sandbox->binding.generation);
  return mix_halves(key, sandbox->binding.marks);
}

// Stands for an open file at its present path, or is 0. The kernel keeps a hash of each name, and a
// count that every rename of it raises. With those of all the folders above, through each mount, a
// move of any of them makes a new key, whoever moves it. A workload may find two names with one
// hash, so the key also has the inode and its ctime.
PK_INLINE __u64 key_of_file(__u64 key, struct file* file) {
  if (!key) return 0;
  struct inode* inode = READ(file, f_inode);
  struct super_block* device = READ(inode, i_sb);
  key = pk_mix(pk_mix(key, READ(inode, i_ino)), READ(inode, i_generation));
  key = pk_mix(pk_mix(key, READ(device, s_dev)), TIME_OF(inode, ctime));
  struct dentry* dentry = READ(file, f_path.dentry);
  struct mount* mount = real_mount(BPF_CORE_READ(file, f_path.mnt));
  struct dentry* top = READ(mount, mnt.mnt_root);
#pragma nounroll
  for (int depth = 0; depth < MAX_CACHED_DEPTH; ++depth) {
    if (dentry != top) {
      key = pk_mix(key, READ(dentry, d_seq.seqcount.sequence));
      key = pk_mix(key, READ(dentry, d_name.hash_len));
      dentry = READ(dentry, d_parent);
      continue;
    }
    struct mount* parent = READ(mount, mnt_parent);
    if (parent == mount) return key;
    dentry = READ(mount, mnt_mountpoint);
    mount = parent;
    top = READ(mount, mnt.mnt_root);
  }
  return 0;
}

PK_INLINE __u64 key_with_origin(__u64 key, __u32 facts) {
  return key ? pk_mix(key, facts & PK_ORIGINS) : 0;
}

PK_INLINE struct read_bucket* bucket_of(__u64 key) {
  const __u32 index = key >> (64 - READ_BUCKET_BITS);
  return bpf_map_lookup_elem(&reads, &index);
}

// Whether the read is in the cache. If so, it has now been counted, and needs nothing more.
PK_INLINE int count_if_cached(struct pk_process* process, __u64 key, enum pk_left_out kind) {
  if (!process || !key || process->left_out[kind] >= MAX_LEFT_OUT) return 0;
  const struct read_bucket* bucket = bucket_of(key);
  if (!bucket || (bucket->keys[0] != key && bucket->keys[1] != key && bucket->keys[2] != key &&
                  bucket->keys[3] != key))
    return 0;
  __sync_fetch_and_add(&process->left_out[kind], 1);
  return 1;
}

// A full bucket loses a key at random, so that no two keys can drive each other out for ever.
PK_GLOBAL int cache_read(__u64 key) {
  struct read_bucket* bucket = bucket_of(key);
  if (!bucket) return 0;
  __u32 way = 0;
  while (way < READ_WAYS && bucket->keys[way] && bucket->keys[way] != key) ++way;
  bucket->keys[pk_bound(way < READ_WAYS ? way : bpf_get_prandom_u32(), READ_WAYS)] = key;
  return 0;
}

// Moves the process's counts into the event.
PK_INLINE void report_left_out(struct pk_event* event, struct pk_process* process) {
  if (!process) return;
  event->address[0] = __sync_lock_test_and_set(&process->left_out[0], 0);
  event->address[1] = __sync_lock_test_and_set(&process->left_out[1], 0);
}

// Whether the judged event is a read that no rule matched, and that no rate counted.
PK_INLINE int is_plain_read(const struct scratch* s) {
  const struct pk_event* event = &s->m.event;
  return event->access == PK_READ && !event->matched_count && !s->m.counted_rates &&
         !event->unknown;
}

// Has the judged event cached under this key once it is reported, if it is a plain read.
PK_GLOBAL int cache_when_reported(struct scratch* s, const struct pk_sandbox* sandbox, __u64 key) {
  if (!s || !sandbox || !key || !is_plain_read(s)) return 0;
  s->read_key = key;
  report_left_out(&s->m.event, current_process(sandbox));
  return 0;
}

// For a judged look-up of a file that does not exist. Only its event is spared, so its key can come
// from its text. Returns whether it has been counted.
PK_GLOBAL int count_failed_lookup(struct scratch* s, const struct pk_sandbox* sandbox) {
  if (!s || !sandbox || !is_plain_read(s)) return 0;
  struct pk_process* process = current_process(sandbox);
  __u64 key = key_of_reader(sandbox, process);
  if (!key) return 0;
  key = mix_text(s, key, s->m.event.path.start, s->m.event.path.size);
  if (count_if_cached(process, key, PK_FAILED_LOOKUPS)) return 1;
  return cache_when_reported(s, sandbox, key);
}

#endif  // PICKET_BPF_READ_CACHE_H_
