// SPDX-License-Identifier: MIT OR GPL-2.0-only
// From the tests that hold to the rules that match, and from those to a verdict.
#ifndef PICKET_BPF_MATCHER_RULES_H_
#define PICKET_BPF_MATCHER_RULES_H_

#include "bpf/matcher/state.h"
#include "bpf/matcher/subject.h"
#include "bpf/matcher/syscall_numbers.h"

// What becomes of a rule that holds.
enum pk_pass {
  PK_PASS_APPLY,
  PK_PASS_COVER,      // only noted: it reaches the place that a file moved to
  PK_PASS_UNCOVERED,  // applied unless so noted
};

PK_INLINE int pk_lineage_has(const __u64* tests, __u32 test) {
  return (int)(tests[pk_bound(test / 64, PK_LINEAGE_WORDS)] >> (test % 64) & 1);
}

PK_INLINE int pk_in_cidr(const struct pk_event* event, const struct pk_cidr* cidr) {
  return cidr && event->protocol != PK_UNIX &&
         (event->address[0] & cidr->mask[0]) == cidr->address[0] &&
         (event->address[1] & cidr->mask[1]) == cidr->address[1];
}

PK_INLINE int pk_has_argument(const struct pk_event* event, const struct pk_argument* argument) {
  if (!argument || argument->syscall != event->number) return 0;
  const __u64 index = pk_bound(argument->index, 8);
  return index < 6 && (event->arguments[index] & argument->mask) == argument->value;
}

PK_INLINE int pk_term_holds(const struct pk_matcher* m, const struct pk_term* term) {
  if (term->unknown & m->unseen) return m->in_except;
  // What could not be judged must not help the workload.
  if (term->unknown & m->unknown) return !m->in_except;
  const struct pk_event* event = &m->event;
  switch (term->op) {
    case PK_OP_TEST:
      return pk_is_hit(m, term->a);
    case PK_OP_SELF:
      return pk_lineage_has(m->lineage.self, term->a);
    case PK_OP_PARENT:
      return pk_lineage_has(m->lineage.parent, term->a);
    case PK_OP_ANCESTOR:
      return pk_lineage_has(m->lineage.ancestors, term->a);
    case PK_OP_MARKED:
      return (int)(event->marks >> (term->a % PK_MAX_MARKS) & 1);
    case PK_OP_ACCESS:
      return (m->access & term->a) != 0;
    case PK_OP_PROTOCOL:
      return (event->protocol & term->a) != 0;
    case PK_OP_FACT:
      return (event->facts & term->a) == term->b;
    case PK_OP_PORT:
      return event->protocol != PK_UNIX && event->port >= term->a && event->port <= term->b;
    case PK_OP_CIDR:
      return pk_in_cidr(event, PK_TABLE(struct pk_cidr, m, term->a));
    case PK_OP_SYSCALL:
      return (event->number & PK_HIGH_CALL_BIT ? (__u32)PK_HIGH_CALLS : event->number) == term->a;
    case PK_OP_ARGUMENT:
      return pk_has_argument(event, PK_TABLE(struct pk_argument, m, term->a));
    default:
      return 0;
  }
}

static long pk_judge_term(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const struct pk_term* term =
      PK_TABLE(struct pk_term, m, m->terms + index * sizeof(struct pk_term));
  if (!term) return PK_BREAK;
  if (pk_term_holds(m, term)) m->group_holds = 1;
  if (term->ends & PK_ENDS_GROUP) {
    m->clause_holds &= m->group_holds;
    m->group_holds = 0;
  }
  const int ends_clause = term->ends & PK_ENDS_CLAUSE;
  if (m->in_except ? ends_clause && m->clause_holds : !m->clause_holds) {
    m->rule_holds = 0;
    return PK_BREAK;
  }
  if (ends_clause) {
    m->in_except = 1;
    m->clause_holds = 1;
  }
  return PK_CONTINUE;
}

PK_GLOBAL int pk_rule_holds(struct pk_matcher* m, __u32 terms, __u32 count) {
  if (!m) return 0;
  m->terms = terms;
  m->in_except = 0;
  m->group_holds = 0;
  m->clause_holds = 1;
  m->rule_holds = 1;
  PK_LOOP(count, pk_judge_term, m, 0);
  return m->rule_holds;
}

static long pk_find_rule(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const __u64 at = pk_bound(index, PK_MAX_MATCHED);
  if (m->pass == PK_PASS_UNCOVERED && index < m->covered_count && m->covered[at] == m->sought) {
    m->found = 1;
  }
  if (index < m->event.matched_count && m->matched[at] == m->sought) m->found = 1;
  return m->found ? PK_BREAK : PK_CONTINUE;
}

// Counts the event, once however many passes reach the rule, and says whether it is past the rate.
PK_INLINE int pk_past_rate(struct pk_matcher* m, struct pk_binding* binding,
                           const struct pk_rule* rule) {
  const __u64 slot = pk_bound(rule->rate_slot, PK_MAX_RATES);
  if (m->counted_rates >> slot & 1) return 0;
  m->counted_rates |= 1ULL << slot;
  __u64* counter = &binding->rates[slot];
  const __u64 window = m->event.mono_ns / rule->rate_window_ns << 32;
  const __u64 seen = *counter;
  if (m->trial) return (seen < window ? 0 : (__u32)seen) >= rule->rate_count;
  if (seen < window) __sync_val_compare_and_swap(counter, seen, window);
  return (__u32)__sync_fetch_and_add(counter, 1) >= rule->rate_count;
}

PK_GLOBAL int pk_apply_rule(struct pk_matcher* m, struct pk_binding* binding, __u32 index,
                            __u32 offset) {
  if (!m || !binding) return 0;
  const struct pk_rule* rule = PK_TABLE(struct pk_rule, m, offset);
  if (!rule) return 0;
  struct pk_event* event = &m->event;
  if (m->pass == PK_PASS_COVER) {
    if (m->covered_count < PK_MAX_MATCHED) {
      m->covered[pk_bound(m->covered_count++, PK_MAX_MATCHED)] = (__u16)index;
    }
    return 0;
  }
  m->sought = index;
  m->found = 0;
  PK_LOOP(m->covered_count + event->matched_count, pk_find_rule, m, 0);
  if (m->found || (rule->rate_window_ns && !pk_past_rate(m, binding, rule))) return 0;

  if (event->matched_count < PK_MAX_MATCHED) {
    m->matched[pk_bound(event->matched_count++, PK_MAX_MATCHED)] = (__u16)index;
  } else {
    event->unknown |= PK_UNKNOWN_RULES;
  }
  event->new_marks |= rule->marks;
  if (rule->action > event->verdict) event->verdict = rule->action;
  if (!rule->audit && rule->action > event->enforced) {
    event->enforced = rule->action;
    event->deciding_rule = (__u16)index;
  }
  return 0;
}

static long pk_judge_rule(__u32 position, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const struct pk_tables* tables = PK_TABLE(struct pk_tables, m, 0);
  const __u32* index = PK_TABLE(__u32, m, m->judging.offset + position * sizeof(__u32));
  if (!tables || !index) return PK_BREAK;
  const __u32 offset = tables->rules + *index * sizeof(struct pk_rule);
  const struct pk_rule* rule = PK_TABLE(struct pk_rule, m, offset);
  // Rules of several kinds can share a trigger, such as a host.
  if (rule && rule->kind == m->event.kind &&
      pk_rule_holds(m, rule->terms.offset, rule->terms.count)) {
    pk_apply_rule(m, loop->binding, *index, offset);
  }
  return PK_CONTINUE;
}

PK_INLINE void pk_judge_list(struct pk_matcher* m, struct pk_binding* binding,
                             const struct pk_list* rules) {
  m->judging = *rules;
  if (rules->count) PK_LOOP(rules->count, pk_judge_rule, m, binding);
}

static long pk_judge_triggered(__u32 index, struct pk_loop* loop) {
  struct pk_matcher* m = loop->m;
  const struct pk_tables* tables = PK_TABLE(struct pk_tables, m, 0);
  if (!tables) return PK_BREAK;
  const __u32 test = m->hits[pk_bound(index, PK_MAX_HITS)];
  const struct pk_list* rules =
      PK_TABLE(struct pk_list, m, tables->triggers + test * sizeof(struct pk_list));
  if (rules) pk_judge_list(m, loop->binding, rules);
  return PK_CONTINUE;
}

// Tries only the rules that a hit could make true, so the cost does not grow with the policy.
PK_GLOBAL int pk_judge_rules(struct pk_matcher* m, struct pk_binding* binding, __u32 pass) {
  if (!m || !binding) return 0;
  const struct pk_tables* tables = PK_TABLE(struct pk_tables, m, 0);
  if (!tables) return 0;
  const __u64 kind = pk_bound(m->event.kind, PK_KINDS);
  m->pass = pass;
  if (m->unknown || m->hit_count > PK_MAX_HITS) {
    pk_judge_list(m, binding, &tables->all_rules[kind]);
  } else {
    pk_judge_list(m, binding, &tables->untriggered_rules[kind]);
    PK_LOOP(m->hit_count, pk_judge_triggered, m, binding);
  }
  m->event.unknown |= m->unknown;
  return 0;
}

#endif  // PICKET_BPF_MATCHER_RULES_H_
