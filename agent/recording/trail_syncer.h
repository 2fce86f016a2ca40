// Forces signed records onto the disk, on a thread of its own.
#ifndef PICKET_AGENT_RECORDING_TRAIL_SYNCER_H_
#define PICKET_AGENT_RECORDING_TRAIL_SYNCER_H_

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/fd.h"

namespace picket {

class TrailSyncer {
 public:
  // Returns at once. What is still due is synced before the object is gone.
  void Sync(const std::string& path, int fd);

 private:
  void Work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, Fd> due_;  // by path
  std::jthread thread_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_TRAIL_SYNCER_H_
