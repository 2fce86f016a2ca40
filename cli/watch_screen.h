// Draws `picket watch` with ncurses, and reads its keys.
#ifndef PICKET_CLI_WATCH_SCREEN_H_
#define PICKET_CLI_WATCH_SCREEN_H_

#include <memory>
#include <string>

#include "audit/analysis/live_summary.h"
#include "sandbox-launcher/sessions/protocol.h"

namespace picket {

class WatchScreen {
 public:
  struct Content {
    const LiveSummary& summary;
    const from_sandbox::State& state;
    double cpus = 0;     // in use
    int32_t chosen = 0;  // the number of the question that a key answers
    std::string message;
  };
  // Beside the letters.
  enum Key { kNone = -1, kUp = -2, kDown = -3, kHungUp = -4 };

  // Takes the terminal over, until it is destroyed.
  static absl::StatusOr<std::unique_ptr<WatchScreen>> Open();
  WatchScreen(const WatchScreen&) = delete;
  ~WatchScreen();

  static void Draw(const Content& content);
  static int ReadKey(absl::Duration patience);

 private:
  WatchScreen() = default;
};

}  // namespace picket

#endif  // PICKET_CLI_WATCH_SCREEN_H_
