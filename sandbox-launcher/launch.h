// One run, from a checked policy to a finished trail.
#ifndef PICKET_SANDBOX_LAUNCHER_LAUNCH_H_
#define PICKET_SANDBOX_LAUNCHER_LAUNCH_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "audit/trail/run_result.h"
#include "policy/model.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/workspace/workspace.h"

namespace picket {

class Detachment;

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
  std::optional<Json> inputs;      // for the trail's first record
  // Is called once the workload is gone, with the marks that it had. It may add to the result.
  std::function<absl::Status(const std::vector<std::string>& marks, RunResult& result)> on_end;
};

struct LaunchRequest {
  const Caller& caller;
  Anchors anchors;
  Policy policy;
  std::vector<std::string> command;  // empty: the sandbox waits for `picket exec`
  std::string name;                  // empty: make one up
  std::map<std::string, std::string> labels;
  bool quiet = false;
  bool copies_trail = false;  // the caller has asked for a copy
  WorkspaceOptions workspace;
  StepOptions step;
  std::vector<int> descriptors;  // to pass on, beyond the standard three
  Detachment* detachment = nullptr;
  std::optional<pid_t> owner;  // the sandbox ends when that process does
};

// A failure is in the result, as `error`, for the caller to print.
RunResult Launch(LaunchRequest request);
RunResult FailedStart(const absl::Status& error);

// The object of `--result`, which always has the same first fields.
Json DescribeResult(const RunResult& result);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_LAUNCH_H_
