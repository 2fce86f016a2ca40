#include "sandbox-launcher/sessions/copy.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/init/copy_helper.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"
#include "sandbox-launcher/supervisor/relay.h"

namespace picket {
namespace {

struct HostPlace {
  Fd folder;
  std::string name;
};

// Follows the user's own links, but none in a folder that the workload can change.
absl::StatusOr<HostPlace> FindHostPlace(const std::string& path,
                                        const std::vector<std::string>& writable) {
  std::string resolved = "/";
  for (const absl::string_view name :
       absl::StrSplit(AbsolutePath(path, CurrentFolder()), '/', absl::SkipEmpty())) {
    const bool is_exposed = std::ranges::any_of(
        writable, [&resolved](const std::string& folder) { return IsWithin(resolved, folder); });
    resolved = AbsolutePath(name, resolved);
    if (!is_exposed) resolved = RealPath(resolved).value_or(resolved);
  }
  ASSIGN_OR_RETURN(Fd folder, OpenWithoutLinks(AT_FDCWD, ParentOf(resolved), O_PATH | O_DIRECTORY));
  const std::string name = resolved == "/" ? "." : NameOf(resolved);
  if (struct stat info{};
      fstatat(folder.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(info.st_mode))
    return Error(path, " is a link, which a workload could have made; name the real path");
  // As for cp, `folder/.` stands for what is in it.
  if (path != "." && !path.ends_with("/.")) return HostPlace{std::move(folder), name};
  ASSIGN_OR_RETURN(folder, OpenWithoutLinks(folder.get(), name, O_PATH | O_DIRECTORY));
  return HostPlace{std::move(folder), "."};
}

// `spool` is the helper's stdin or its stdout.
absl::StatusOr<CopyResult> RunHelper(SessionClient& client, const CopyRequest& request, int spool,
                                     const OnNotice& on_notice) {
  const bool is_in = request.direction == CopyRequest::Direction::kIn;
  std::signal(SIGPIPE, SIG_IGN);
  ASSIGN_OR_RETURN(const Fd errors, MemoryFile("picket-errors", ""));
  ASSIGN_OR_RETURN(
      auto pipes,
      StartWithPipes(client, {{kInitPath, is_in ? kCopyInJob : kCopyOutJob, request.sandbox_path}},
                     is_in));
  Relay data = is_in ? Relay(Duplicate(spool), std::move(pipes[STDIN_FILENO]))
                     : Relay(std::move(pipes[STDOUT_FILENO]), Duplicate(spool));
  Relay said(std::move(pipes[STDERR_FILENO]), Duplicate(errors.get()));
  CopyResult result;
  ASSIGN_OR_RETURN(result.exit, AwaitExit(client, [&](const from_sandbox::Notice& notice) {
                     if (notice.denial) result.failures.push_back(notice.line);
                     on_notice(notice);
                   }));
  const bool was_denied = !result.failures.empty();
  if (!is_in) RETURN_IF_ERROR(data.Finish(absl::InfiniteFuture()));
  RETURN_IF_ERROR(said.Finish(absl::InfiniteFuture()));
  if (result.exit.message) result.failures.push_back(*result.exit.message);
  lseek(errors.get(), 0, SEEK_SET);
  const std::string text =
      was_denied ? "" : ReadAll(errors.get(), "its errors", 1 << 20).value_or("");
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
    result.failures.push_back(absl::StrCat(client.sandbox(), ":", line));
  if (result.failures.empty() && result.exit.status != 0 && result.exit.status != kStatusViolation)
    result.failures.push_back(absl::StrCat("the copy ended with status ", result.exit.status));
  // Under gVisor a read is only reported, so its bytes may have come all the same.
  if (!is_in && (was_denied || result.exit.reason != "exited") && ftruncate(spool, 0) != 0)
    return ErrnoError("cannot drop the copy");
  return result;
}

}  // namespace

absl::StatusOr<CopyResult> CopyFiles(SessionClient& client, const CopyRequest& request,
                                     const OnNotice& on_notice) {
  ASSIGN_OR_RETURN(const HostPlace place,
                   FindHostPlace(request.host_path, client.hello().writable));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> spool(std::tmpfile(), std::fclose);
  if (!spool) return ErrnoError("cannot make a temporary file");
  const int file = fileno(spool.get());
  const auto add_failures = [](const TreeStream& stream, CopyResult& result) {
    result.failures.insert(result.failures.end(), stream.failures().begin(),
                           stream.failures().end());
  };
  if (request.direction == CopyRequest::Direction::kIn) {
    TreeSender sender(spool.get());
    sender.Send(place.folder.get(), place.name, false);
    CopyResult result;
    if (StatusOf(file).st_size > 0 && lseek(file, 0, SEEK_SET) == 0) {
      ASSIGN_OR_RETURN(result, RunHelper(client, request, file, on_notice));
    }
    add_failures(sender, result);
    return result;
  }
  ASSIGN_OR_RETURN(CopyResult result, RunHelper(client, request, file, on_notice));
  if (StatusOf(file).st_size == 0) return result;
  RETURN_IF_ERROR(Check(std::fseek(spool.get(), 0, SEEK_SET), "cannot read the copy"));
  TreeReceiver receiver(spool.get(), TreeReceiver::Side::kHost);
  receiver.Receive(place.folder.get(), place.name);
  add_failures(receiver, result);
  return result;
}

}  // namespace picket
