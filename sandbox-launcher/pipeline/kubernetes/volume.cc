#include "sandbox-launcher/pipeline/kubernetes/volume.h"

#include <sys/utsname.h>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/init/tree_stream.h"
#include "sandbox-launcher/pipeline/kubernetes/interrupts.h"
#include "sandbox-launcher/pipeline/kubernetes/pod_state.h"
#include "sandbox-launcher/pipeline/kubernetes/volume_command.h"

namespace picket {

namespace {

using OpenStream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

absl::StatusOr<OpenStream> StreamOver(const Fd& file, const char* mode) {
  OpenStream stream(fdopen(dup(file.get()), mode), std::fclose);
  if (!stream) return ErrnoError("cannot open a stream");
  return stream;
}

}  // namespace

PipelineVolume::~PipelineVolume() {
  if (!manifests_.owner.empty())
    kubectl_.Call({"delete", "pod", manifests_.name, "--wait=false"}).IgnoreError();
}

// The caller has the pipeline's lock, so a pod from this host is one that a dead command has left.
absl::Status PipelineVolume::RemoveEarlierPod(const std::string& host) const {
  ASSIGN_OR_RETURN(const Json pod, kubectl_.Call({"get", "pod", manifests_.name,
                                                  "--ignore-not-found", "--output=json"}));
  if (pod.is_null()) return absl::OkStatus();
  const Json& metadata = FieldOf(pod, "metadata");
  if (const std::string other = TextOf(FieldOf(metadata, "annotations"), kHostAnnotation);
      other != host && !metadata.contains("deletionTimestamp"))
    return Error("this pipeline is being run from ", Quoted(other),
                 "; if it is not, run: kubectl delete pod ", manifests_.name);
  return kubectl_.Call({"delete", "pod", manifests_.name, "--ignore-not-found", "--timeout=5m"})
      .status();
}

absl::StatusOr<Json> PipelineVolume::AwaitPod() const {
  std::string said;
  for (const absl::Time deadline = absl::Now() + kLongestPodStart;;) {
    if (AwaitInterrupt(absl::Milliseconds(500))) return Error("the pipeline was interrupted");
    ASSIGN_OR_RETURN(Json pod, kubectl_.Call({"get", "pod", manifests_.name, "--output=json"}));
    const PodState state(pod);
    if (state.is_running) return pod;
    if (state.has_ended || state.is_hopeless || absl::Now() > deadline)
      return Error("the volume's pod ", manifests_.name, " did not start: ", state.trouble);
    if (!state.trouble.empty() && std::exchange(said, state.trouble) != state.trouble)
      Say("waiting for the volume's pod: " + said);
  }
}

absl::Status PipelineVolume::Open(const std::string& image, std::optional<int64_t> claim_bytes) {
  utsname system{};
  uname(&system);
  RETURN_IF_ERROR(RemoveEarlierPod(system.nodename));
  ASSIGN_OR_RETURN(Json claim, kubectl_.Call({"get", "persistentvolumeclaim", manifests_.claim,
                                              "--ignore-not-found", "--output=json"}));
  if (claim.is_null()) {
    if (!claim_bytes) return Error("the namespace has no claim named ", Quoted(manifests_.claim));
    ASSIGN_OR_RETURN(claim, kubectl_.Call({"create", "--filename=-", "--output=json"},
                                          manifests_.Claim(*claim_bytes)));
  }
  // From here on there is a pod to remove.
  BlockInterrupts();
  ASSIGN_OR_RETURN(const Json created, kubectl_.Call({"create", "--filename=-", "--output=json"},
                                                     manifests_.VolumePod(image, system.nodename)));
  manifests_.owner = PodState(created).uid;
  ASSIGN_OR_RETURN(const Json pod, AwaitPod());
  if (std::ranges::count(TextsOf(FieldOf(claim, "spec"), "accessModes"), "ReadWriteMany") == 0)
    manifests_.node = PodState(pod).node;
  return absl::OkStatus();
}

std::vector<std::string> PipelineVolume::Command(const std::string& operation,
                                                 const std::string& step) const {
  return {"exec",
          "--stdin",
          manifests_.name,
          "--container",
          kPipelineContainer,
          "--",
          "picket",
          kVolumeCommand,
          operation,
          absl::StrCat(kVolumeMount, "/", manifests_.name),
          step};
}

absl::Status PipelineVolume::Fill(const std::string& workspace, bool resumes) const {
  ASSIGN_OR_RETURN(const Fd copy, picket::Open("/var/tmp", O_RDWR | O_TMPFILE, 0600));
  ASSIGN_OR_RETURN(const OpenStream stream, StreamOver(copy, "w"));
  TreeSender sender(stream.get());
  sender.Send(AT_FDCWD, workspace, true);
  if (const absl::Status sent = StatusOfCopy(sender); !sent.ok())
    return Error("cannot copy the workspace: ", sent.message());
  RETURN_IF_ERROR(Check(std::fflush(stream.get()), "cannot copy the workspace"));
  return kubectl_.Run(Command(resumes ? "resume" : "begin", "-"), copy).status();
}

absl::StatusOr<Json> PipelineVolume::Call(const std::string& operation, const Step& step,
                                          const Json& input) const {
  return kubectl_.Call(Command(operation, step.name), input);
}

absl::Status PipelineVolume::Download(const Step& step, const std::string& path) const {
  ASSIGN_OR_RETURN(const Fd nothing, picket::Open("/dev/null", O_RDONLY));
  ASSIGN_OR_RETURN(const Fd copy, kubectl_.Run(Command("send", step.name), nothing));
  ASSIGN_OR_RETURN(const OpenStream stream, StreamOver(copy, "r"));
  TreeReceiver receiver(stream.get(), TreeReceiver::Side::kHost);
  receiver.Receive(AT_FDCWD, path);
  return StatusOfCopy(receiver);
}

}  // namespace picket
