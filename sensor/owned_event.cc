#include "sensor/owned_event.h"

#include <algorithm>
#include <bit>

namespace picket {
namespace {

bool IsSound(const pk_event& event, size_t rules) {
  for (const pk_span& span :
       {event.path, event.target, event.through, event.cwd, event.args, event.host}) {
    if (uint64_t{span.start} + span.size > event.text_size) return false;
  }
  const bool has_protocol = std::has_single_bit(event.protocol) && event.protocol <= PK_ICMP;
  return (event.kind <= PK_SYSCALL || event.kind == PK_FORK || event.kind == PK_EXIT ||
          event.kind == PK_LISTEN) &&
         ((event.kind != PK_CONNECT && event.kind != PK_LISTEN) || has_protocol) &&
         event.verdict <= PK_KILL && event.enforced <= event.verdict &&
         event.outcome <= PK_KILLED && event.deciding_rule < rules &&
         (event.flags & PK_OF_RUNTIME) == 0;
}

}  // namespace

absl::StatusOr<OwnedEvent> OwnedEvent::Take(absl::string_view& bytes, size_t rules) {
  constexpr size_t kMaxTextBytes = 1 << 16;
  OwnedEvent event;
  pk_event& head = event.head;
  if (bytes.copy(reinterpret_cast<char*>(&head), sizeof(head)) < sizeof(head) ||
      head.text_size > kMaxTextBytes || head.matched_count > PK_MAX_MATCHED ||
      bytes.size() < EventView(head).bytes() || !IsSound(head, rules))
    return Error("an event is malformed");
  event.text = std::string(bytes.substr(sizeof(head), head.text_size));
  event.rules.resize(head.matched_count);
  bytes.copy(reinterpret_cast<char*>(event.rules.data()), head.matched_count * sizeof(uint16_t),
             sizeof(head) + head.text_size);
  bytes.remove_prefix(EventView(head).bytes());
  if (std::any_of(event.rules.begin(), event.rules.end(),
                  [rules](uint16_t rule) { return rule >= rules; }))
    return Error("an event names no rule of the policy");
  // These speak of the host, which the sender knows nothing of.
  head.cgroup = head.lost = head.host_pid = 0;
  return event;
}

std::string OwnedEvent::Bytes() const {
  pk_event sized = head;
  sized.text_size = text.size();
  sized.matched_count = rules.size();
  return absl::StrCat(absl::string_view(reinterpret_cast<const char*>(&sized), sizeof(sized)), text,
                      absl::string_view(reinterpret_cast<const char*>(rules.data()),
                                        rules.size() * sizeof(uint16_t)));
}

pk_span OwnedEvent::AddText(absl::string_view more) {
  const pk_span span{static_cast<uint32_t>(text.size()), static_cast<uint32_t>(more.size())};
  text.append(more.data(), more.size());
  return span;
}

}  // namespace picket
