#include <optional>
#include <string>
#include <utility>

#include "base/text.h"
#include "cli/session.h"
#include "sandbox-launcher/sessions/copy.h"

namespace picket {
namespace {

// As for scp, a colon after a slash is part of a path.
std::optional<std::pair<std::string, std::string>> SplitSandboxPath(const std::string& text) {
  const size_t colon = text.find(':');
  if (colon == 0 || colon >= text.find('/')) return std::nullopt;
  return std::pair(text.substr(0, colon), colon + 1 < text.size() ? text.substr(colon + 1) : ".");
}

}  // namespace

int CpCommand(const Invocation& invocation) {
  std::string source;
  std::string destination;
  const absl::Status parsed =
      Options("cp",
              "Copy a file or a folder into a running sandbox, or out of it. Its rules apply, and "
              "the copy is in its trail.")
          .Argument("SOURCE", source, "PATH or ID:PATH; FOLDER/. stands for what is in it")
          .Argument("DESTINATION", destination,
                    "The other kind; a folder that exists takes the copy in")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  const auto from = SplitSandboxPath(source);
  const auto to = SplitSandboxPath(destination);
  if (from.has_value() == to.has_value() || source.empty() || destination.empty())
    return Fail(Error("one path must be ID:PATH, and the other the host's; write ./NAME for a file "
                      "of the host's with a colon"),
                kExitMisuse);
  const auto [id, inside] = from ? *from : to.value_or(std::pair("", ""));
  absl::StatusOr<SessionClient> client = ConnectToSandbox(invocation.caller, id);
  if (!client.ok()) return Fail(client.status(), kExitFinding);
  const CopyRequest request{from ? CopyRequest::Direction::kOut : CopyRequest::Direction::kIn,
                            from ? destination : source, inside};
  const absl::StatusOr<CopyResult> copied =
      CopyFiles(*client, request, [](const from_sandbox::Notice& notice) {
        if (!notice.denial) Say(notice.line);
      });
  if (!copied.ok()) return Fail(copied.status(), kExitFinding);
  for (const std::string& failure : copied->failures) Say(failure);
  return copied->failures.empty() ? 0 : kExitFinding;
}

}  // namespace picket
