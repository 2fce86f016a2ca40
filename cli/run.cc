// `run` and `create`.
#include <sys/ioctl.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/run_flags.h"
#include "sandbox-launcher/acting_user.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/output_file.h"
#include "sandbox-launcher/service/client.h"
#include "sandbox-launcher/sessions/detachment.h"

namespace picket {
namespace {

// The folders in which a workload, in this run or an earlier one, could leave a link.
std::vector<std::string> SharedFolders(const RunFlags& flags,
                                       const absl::StatusOr<LaunchRequest>& request) {
  if (!request.ok()) return {AbsolutePath(flags.workspace, CurrentFolder())};
  std::vector<std::string> folders = {request->anchors.workspace,
                                      AbsolutePath(flags.workspace, CurrentFolder())};
  for (const MountRequest& mount : request->policy.mounts) {
    if (mount.writable)
      folders.push_back(ExpandMountPath(mount.path, request->caller, request->anchors));
  }
  return folders;
}

absl::Status Deliver(const OutputFile& file, const absl::StatusOr<Fd>& content,
                     const Caller& caller) {
  return content.ok() ? file.Fill(*content, caller) : content.status();
}

int Run(const RunFlags& flags, absl::StatusOr<LaunchRequest> request, const Caller& caller) {
  const std::vector<std::string> shared = SharedFolders(flags, request);
  const auto reserve = [&](const std::string& flag,
                           const std::string& path) -> std::optional<OutputFile> {
    if (path.empty()) return std::nullopt;
    const ActingUser acting(caller, RefusesRoot({path}));
    absl::StatusOr<OutputFile> file =
        FromFlag(flag, path).where.Place(OutputFile::Reserve(path, shared));
    if (file.ok()) return *std::move(file);
    if (request.ok()) request = file.status();
    return std::nullopt;
  };
  const std::optional<OutputFile> result_file = reserve("--result", flags.result);
  const std::optional<OutputFile> audit_file = reserve("--audit", flags.audit);

  RunResult result = request.ok() ? Launch(*std::move(request)) : FailedStart(request.status());
  if (result.error) Say(*result.error);

  const ActingUser acting(caller, RefusesRoot({flags.result, flags.audit}));
  const auto note = [&result](const absl::Status& delivered) {
    if (!delivered.ok()) Say(delivered.message());
    result.AddFailure(delivered);
  };
  if (audit_file && result.trail) note(Deliver(*audit_file, OpenWholeRun(*result.trail), caller));
  if (result_file)
    note(Deliver(*result_file, MemoryFile("picket-result", ToLine(DescribeResult(result)) + "\n"),
                 caller));
  return result.status.value_or(0);
}

absl::StatusOr<int> RunDetached(const RunFlags& flags, const Caller& caller) {
  absl::StatusOr<LaunchRequest> request = RequestOf(flags, caller);
  if (!request.ok()) return request.status();
  request->descriptors.clear();
  const bool has_command = !flags.command.empty();
  if (int waiting = 0; has_command && !flags.quiet && isatty(STDIN_FILENO) == 0 &&
                       ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
    Say("warning: a detached command does not get this input; pipe it to `picket attach`");
  return Detachment::Run(has_command, [&](Detachment& detachment) {
    request->detachment = &detachment;
    return Run(flags, std::move(request), caller);
  });
}

int RunOrCreate(const Invocation& invocation, bool creates) {
  const Caller& caller = invocation.caller;
  RunFlags flags;
  const absl::Status parsed = ParseRunFlags(invocation, creates, flags);
  if (absl::IsCancelled(parsed)) return 0;
  if (!parsed.ok()) return Run(flags, parsed, caller);
  if (!NeedsElevation(invocation) && !flags.detach)
    return Run(flags, RequestOf(flags, caller), caller);
  const absl::StatusOr<int> status = NeedsElevation(invocation)
                                         ? RunElevated(caller, invocation.arguments)
                                         : RunDetached(flags, caller);
  return status.ok() ? *status : Run(flags, status.status(), caller);
}

}  // namespace

int RunCommand(const Invocation& invocation) { return RunOrCreate(invocation, false); }

int CreateCommand(const Invocation& invocation) { return RunOrCreate(invocation, true); }

}  // namespace picket
