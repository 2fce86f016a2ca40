// Most events are of files that match no rule, and differ from the one before only in their path.
// The rest of such a record is rendered once.
#ifndef PICKET_AGENT_RECORDING_FILE_FIELDS_CACHE_H_
#define PICKET_AGENT_RECORDING_FILE_FIELDS_CACHE_H_

#include <array>
#include <optional>

#include "audit/trail/fields.h"
#include "sensor/sensor.h"

namespace picket {

class FileFieldsCache {
 public:
  static bool Handles(const EventView& event) {
    return event->kind == PK_FILE && event->matched_count == 0 && event->target.size == 0 &&
           event->cwd.size == 0 && event->args.size == 0;
  }

  // Fills the empty `fields` with the event's own and its judgement. `render` does the same, and is
  // called unless the last event differed only in its path.
  template <typename Render>
  void Fill(const EventView& event, bool ancestors_cut, Fields& fields, const Render& render) {
    const Key key = {event->marks,
                     event->error,
                     event->unknown,
                     event->generation,
                     event->access,
                     event->facts,
                     event->flags,
                     event->verdict,
                     event->enforced,
                     event->outcome,
                     ancestors_cut ? 1U : 0U,
                     event->arguments[PK_FILE_DETAIL]};
    fields.Text("path", event.Text(event->path));
    if (key_ == key) {
      fields.Append(rest_);
      return;
    }
    const Fields path = std::exchange(fields, {});
    render();
    rest_ = fields.After(path);
    key_ = key;
  }

  // Call it when the marks get other names.
  void Reset() { key_.reset(); }

 private:
  using Key = std::array<uint64_t, 12>;

  std::optional<Key> key_;
  Fields rest_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_FILE_FIELDS_CACHE_H_
