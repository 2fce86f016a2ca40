// One run, from a checked policy to a finished trail.
#ifndef PICKET_SANDBOX_LAUNCHER_LAUNCH_H_
#define PICKET_SANDBOX_LAUNCHER_LAUNCH_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "policy/model.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/network/options.h"
#include "sandbox-launcher/workspace/workspace.h"

namespace picket {

// What a pipeline adds to the run of one of its steps.
struct StepOptions {
  struct Folder {
    std::string source;
    std::string path;
    bool writable = false;  // otherwise nothing in it can be executed either
  };

  std::optional<uid_t> user;
  std::vector<Folder> folders;
  std::vector<std::string> marks;  // set from the start
  Json start = Json::object();     // fields for the trail's first record
  // Once the workload is gone, with the marks that it had. May add to the trail's last record.
  std::function<absl::Status(const std::vector<std::string>& marks, Json& end)> on_end;
};

struct LaunchRequest {
  const Caller& caller;
  Anchors anchors;
  Policy policy;
  std::vector<std::string> command;
  std::string name;  // empty: make one up
  std::map<std::string, std::string> labels;
  NetworkOptions network;
  bool quiet = false;
  WorkspaceOptions workspace;
  StepOptions step;
};

// Returns the object of `--result`. A failure is in it, as `error`, for the caller to print.
Json Launch(LaunchRequest request);

// Notes that something the caller relies on was lost, so that the run cannot pass for a success.
void AddFailure(const absl::Status& error, Json& result);

// That object for a run that never started.
Json FailedStart(const absl::Status& error);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_LAUNCH_H_
