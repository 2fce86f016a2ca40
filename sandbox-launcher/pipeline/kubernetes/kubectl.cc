#include "sandbox-launcher/pipeline/kubernetes/kubectl.h"

#include <sys/prctl.h>

#include <array>
#include <csignal>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

Kubectl::Kubectl(const std::string& context, const std::string& space) {
  if (!context.empty()) flags_.push_back("--context=" + context);
  if (!space.empty()) flags_.push_back("--namespace=" + space);
}

absl::Status Kubectl::Execute(const std::vector<std::string>& words, int input, int output) const {
  // It is looked for on the user's PATH.
  std::vector<std::string> command = {"env", "kubectl"};
  command.insert(command.end(), flags_.begin(), flags_.end());
  command.insert(command.end(), words.begin(), words.end());
  RETURN_IF_ERROR(PrepareForExec(std::array{input, output, STDERR_FILENO}));
  return Exec("/usr/bin/env", command, OwnEnvironment());
}

absl::StatusOr<Fd> Kubectl::Run(const std::vector<std::string>& words, const Fd& input) const {
  ASSIGN_OR_RETURN(Fd output, Open("/var/tmp", O_RDWR | O_TMPFILE, 0600));
  lseek(input.get(), 0, SEEK_SET);
  if (const absl::Status ran =
          RunInChild([&] { return Execute(words, input.get(), output.get()); });
      !ran.ok())
    return Error("kubectl ", words[0], ": ", Printable(ran.message()));
  lseek(output.get(), 0, SEEK_SET);
  return output;
}

absl::StatusOr<Json> Kubectl::Call(const std::vector<std::string>& words, const Json& input) const {
  ASSIGN_OR_RETURN(const Fd given,
                   MemoryFile("picket-kubectl", input.is_null() ? "" : ToLine(input)));
  ASSIGN_OR_RETURN(const Fd output, Run(words, given));
  ASSIGN_OR_RETURN(const std::string text, ReadAll(output.get(), "kubectl's answer", 64 << 20));
  return FromLine(text);
}

absl::StatusOr<pid_t> Kubectl::Start(const std::vector<std::string>& words) const {
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start a process"));
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Say(Execute(words, STDIN_FILENO, STDOUT_FILENO).message());
  _exit(1);
}

}  // namespace picket
