#include "sandbox-launcher/undo/undo.h"

#include <absl/strings/numbers.h>

#include <functional>
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/command.h"
#include "cli/pending.h"

namespace picket {

namespace {

struct UndoFlags {
  std::string id;
  std::vector<std::string> paths;
  std::string earlier;
  bool force = false;
};

}  // namespace

int UndoCommand(const Invocation& invocation) {
  UndoFlags flags;
  absl::Status parsed =
      Options("undo",
              "Restore what a direct run with --undo, or an apply, changed. What you have changed "
              "since stays. Run it again to undo the undo.")
          .Flag("--force", flags.force, "Restore what you have changed since too")
          .Value("--earlier", flags.earlier, "COUNT", "The run so many before the last of that ID")
          .Argument("ID", flags.id, "A sandbox's ID, or last")
          .Arguments("PATH", flags.paths, "Only these files, folders and refs", false)
          .Parse(invocation);
  size_t earlier = 0;
  if (parsed.ok() && !flags.earlier.empty() && !absl::SimpleAtoi(flags.earlier, &earlier))
    parsed = Error("--earlier takes a number of runs, not ", Quoted(flags.earlier));
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);

  const Caller& caller = invocation.caller;
  const absl::StatusOr<std::string> id = ActAsCaller(caller, flags.id);
  if (!id.ok()) return Fail(id.status(), kExitMisuse);
  absl::StatusOr<ContentStore> store = OpenStore(caller, *id);
  if (absl::IsNotFound(store.status())) return Fail(RunHistory::NoSuchRun(*id, 0), kExitMisuse);
  absl::StatusOr<RunHistory> history =
      store.ok() ? RunHistory::Find(*store, *id, earlier) : store.status();
  if (!history.ok())
    return Fail(history.status(), absl::IsNotFound(history.status()) ? kExitMisuse : kExitFinding);
  const absl::Status undone =
      Undo(caller, *store, *history,
           {*id, earlier == 0 ? "" : absl::StrCat("--earlier ", earlier, " "), flags.force,
            std::bind_front(ChosenPaths, flags.paths)});
  return undone.ok() ? 0 : Fail(undone, kExitFinding);
}

}  // namespace picket
