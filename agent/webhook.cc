#include "agent/webhook.h"

#include <array>

#include "base/child.h"
#include "base/files.h"
#include "base/json.h"

namespace picket {

// By curl, since linking an HTTP client would slow every start. A URL is often a secret, so it is
// not on the command line.
absl::Status PostToWebhook(const std::string& url, const std::string& line) {
  ASSIGN_OR_RETURN(const Fd settings,
                   MemoryFile("picket-webhook", absl::StrCat("url = ", Json(url).dump(), "\n")));
  ASSIGN_OR_RETURN(const Fd body, MemoryFile("picket-record", line));
  return RunInChild([&] {
    RETURN_IF_ERROR(
        PrepareForExec(std::array{body.get(), STDERR_FILENO, STDERR_FILENO, settings.get()}));
    return Exec(FindSystemProgram("curl").value_or("curl"),
                {"curl", "--disable", "--config", "/dev/fd/3", "--globoff", "--silent",
                 "--show-error", "--fail", "--max-time", "10", "--output", "/dev/null", "--header",
                 "Content-Type: application/json", "--data-binary", "@/dev/fd/0"},
                OwnEnvironment());
  });
}

}  // namespace picket
