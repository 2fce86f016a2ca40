// The OCI createRuntime hook. A container starts only if this exits with 0: once the agent has
// bound it, or because no policy selects it.
#include <sys/socket.h>
#include <sys/stat.h>

#include "absl/time/clock.h"
#include "agent/api/messages.h"
#include "agent/containers/ask_agent.h"
#include "agent/containers/bundle.h"
#include "agent/containers/hook/runtime.h"
#include "agent/containers/selection.h"
#include "base/channel.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {
namespace {

// containerd keeps a pod's labels on its pause container.
std::optional<Labels> LabelsFromRuntime(const Json& annotations) {
  const char* named = std::getenv("PICKET_CTR");
  const Fd output = MemoryFile("picket-labels", "").value_or(Fd());
  const absl::Status ran = RunInChild([&] {
    dup2(output.get(), STDOUT_FILENO);
    return Exec(named != nullptr ? named : FindSystemProgram("ctr").value_or("ctr"),
                {"ctr", "--namespace=k8s.io", "--timeout=10s", "containers", "info",
                 TextOf(annotations, "io.kubernetes.cri.sandbox-id")},
                OwnEnvironment());
  });
  const Json info =
      Json::parse(ReadFile(PathOfFd(output.get()), 16 << 20).value_or(""), nullptr, false);
  if (!ran.ok() || !FieldOf(info, "Labels").is_object()) return std::nullopt;
  return LabelsOf(info["Labels"]);
}

absl::StatusOr<ContainerRequest> DescribeContainer(const Json& container) {
  const std::string bundle = TextOf(container, "bundle");
  ASSIGN_OR_RETURN(const Json config, ReadBundle(bundle));
  const std::string root = AbsolutePath(TextOf(FieldOf(config, "root"), "path"), bundle);
  struct stat own{};
  struct stat its{};
  const bool shares_root = stat("/", &own) == 0 && stat(root.c_str(), &its) == 0 &&
                           own.st_dev == its.st_dev && own.st_ino == its.st_ino;
  return ContainerRequest{.id = TextOf(container, "id"),
                          .pid = static_cast<int32_t>(NumberOf(container, "pid")),
                          .root = RealPath(root).value_or(root),
                          .shares_root = shares_root,
                          .annotations = FieldOf(container, "annotations"),
                          .process = FieldOf(config, "process"),
                          .seccomp = FieldOf(FieldOf(config, "linux"), "seccomp")};
}

absl::Status Admit(const StateFolder& state) {
  ASSIGN_OR_RETURN(const std::optional<Selection> selection, Selection::Read(state));
  ASSIGN_OR_RETURN(const std::string input,
                   ReadAll(STDIN_FILENO, "the container's state", 16 << 20));
  const Json container = Json::parse(input, nullptr, false);
  if (NumberOf(container, "pid") <= 0)
    return Error("this is an OCI hook, and takes a container's state on stdin");
  const Json& annotations = FieldOf(container, "annotations");
  const PodName pod = PodName::FromAnnotations(annotations);
  if (!selection || !selection->MaySelect(pod) ||
      TextOf(annotations, "io.kubernetes.cri.container-type") == "sandbox")
    return absl::OkStatus();

  ASSIGN_OR_RETURN(ContainerRequest request, DescribeContainer(container));
  std::optional<Labels> labels;
  if (pod.name.empty()) {
    labels = LabelsOf(annotations);
    if (!selection->Selects(pod, *labels)) return absl::OkStatus();
  }
  // In a rootless engine's user namespace, the hook seems to be root.
  if (struct stat folder{}; stat(state.path().c_str(), &folder) != 0 || folder.st_uid != geteuid())
    return Error(
        "a policy selects this container, and Picket can guard only those that root starts; start "
        "it as root, or use picket run");
  const absl::Time deadline = absl::Now() + selection->wait;
  // The second try carries the runtime's labels, however long they took to come.
  for (int tries = 0; tries < 2 || absl::Now() < deadline; ++tries) {
    request.labels = labels;
    ASSIGN_OR_RETURN(const bool settled, AskToSettle(state, request, deadline));
    if (settled) return absl::OkStatus();
    // There is no agent, or it has not heard of this pod yet.
    if (tries == 0 && !labels) labels = LabelsFromRuntime(annotations);
    if (labels && !selection->Selects(pod, *labels) &&
        !selection->selected_pods.contains(pod.ToString()))
      return absl::OkStatus();
    if (tries > 0) absl::SleepFor(absl::Milliseconds(100));
  }
  return Error(labels ? "a policy selects this container" : "a policy may select this container",
               ", and no agent has bound it in ", absl::FormatDuration(selection->wait),
               ", so it is not started");
}

}  // namespace
}  // namespace picket

int main(int argc, char** argv) {
  // An installer tries it so, before any container depends on it.
  if (argc == 2 && absl::string_view(argv[1]) == "--version")
    return std::puts("picket-hook " PICKET_VERSION) < 0 ? 1 : 0;
  const auto state = picket::StateFolder::FromEnvironment();
  const bool wraps = argc > 2 && absl::string_view(argv[1]) == "--runtime";
  const absl::Status status =
      wraps ? picket::ExecRuntime(state, {argv + 2, argv + argc}) : picket::Admit(state);
  if (!status.ok()) std::fprintf(stderr, "picket: %s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
