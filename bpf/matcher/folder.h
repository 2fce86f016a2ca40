// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Most files are opened beside the one before, so a walk resumes from that one's folder.
#ifndef PICKET_BPF_MATCHER_FOLDER_H_
#define PICKET_BPF_MATCHER_FOLDER_H_

#include "bpf/matcher/state.h"
#include "bpf/matcher/words.h"

PK_GLOBAL int pk_copy_states(struct pk_states* to, const struct pk_states* from) {
  if (!to || !from) return 0;
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_STATES && i < from->count; ++i) to->nodes[i] = from->nodes[i];
  to->count = from->count;
  return 0;
}

// Saves the walk's state at the file's folder. Call it with the last component taken, and not yet
// stepped over.
PK_GLOBAL int pk_save_folder(struct pk_matcher* m) {
  if (!m) return 0;
  const __u32 size = m->segment.start - m->start;
  if (m->segment.start == m->resumed || size > PK_MAX_FOLDER || m->unknown) return 0;
  struct pk_folder* folder = &m->folder;
  folder->owner = m->owner;
  folder->tables = m->tables;
  folder->generation = m->event.generation;
  folder->size = size;
  const __u8* text = pk_text(m, m->start);
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_FOLDER && i < folder->size; i += 8)
    folder->text[i / 8] = pk_word(text + i, folder->size - i);
  pk_copy_states(&folder->current, &m->current);
  return pk_copy_states(&folder->deep, &m->deep);
}

// Returns whether the path goes on from that folder, and so has been walked that far.
PK_GLOBAL int pk_resume_folder(struct pk_matcher* m) {
  if (!m) return 0;
  const struct pk_folder* folder = &m->folder;
  if (!folder->size || folder->size >= m->end - m->start || folder->owner != m->owner ||
      folder->tables != m->tables || folder->generation != m->event.generation)
    return 0;
  const __u8* text = pk_text(m, m->start);
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_FOLDER && i < folder->size; i += 8) {
    if (folder->text[i / 8] != pk_word(text + i, folder->size - i)) return 0;
  }
  m->position = m->resumed = m->start + folder->size;
  m->next.count = 0;
  pk_copy_states(&m->current, &folder->current);
  pk_copy_states(&m->deep, &folder->deep);
  return 1;
}

#endif  // PICKET_BPF_MATCHER_FOLDER_H_
