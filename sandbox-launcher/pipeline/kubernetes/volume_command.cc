#include "sandbox-launcher/pipeline/kubernetes/volume_command.h"

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/init/tree_stream.h"
#include "sandbox-launcher/pipeline/seal.h"
#include "sandbox-launcher/pipeline/step_folder.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

namespace {

absl::Status FillVolume(const std::string& folder, bool resumes) {
  RETURN_IF_ERROR(MakeFolder(folder, 0755));
  for (const std::string part : {"/workspace", "/bin", "/steps"}) {
    if (part != "/steps" || !resumes) RETURN_IF_ERROR(RemoveTree(folder + part));
    if (part != "/workspace") RETURN_IF_ERROR(MakeFolder(folder + part, 0755));
  }
  ASSIGN_OR_RETURN(
      const std::string gate,
      ReadFile(ParentOf(RealPath("/proc/self/exe").value_or("")) + "/picket-gate", 64 << 20));
  RETURN_IF_ERROR(ReplaceFile(folder + "/bin/picket-gate", gate, 0555));
  TreeReceiver receiver(stdin, TreeReceiver::Side::kSandbox);
  receiver.Receive(AT_FDCWD, folder + "/workspace");
  return StatusOfCopy(receiver);
}

absl::StatusOr<Json> AnswerOfVolume(const std::string& operation, const StepFolder& folder) {
  if (operation == "note") return folder.FindNote();
  if (operation == "prepare") {
    RETURN_IF_ERROR(RemoveTree(folder.path()));
    for (const std::string& part : {folder.path(), folder.raw(), folder.sealed()})
      RETURN_IF_ERROR(MakeFolder(part, 0755));
    return Json();
  }
  ASSIGN_OR_RETURN(const std::string text, ReadAll(STDIN_FILENO, "the request", 16 << 20));
  const Json request = FromLine(text);
  if (operation == "finish") {
    folder.Finish(request);
    return Json();
  }
  if (operation != "seal")
    return Error("this image of Picket does not know the operation ", Quoted(operation));
  OutputLimits limits{NumberOf(request, "size"), NumberOf(request, "files")};
  for (const std::string& name : TextsOf(request, "names")) limits.names.push_back({name});
  const absl::StatusOr<Json> sealed =
      Seal(folder.raw(), folder.sealed(), limits, {.uid = getuid(), .gid = getgid()});
  return sealed.value_or(Json{{"refused", std::string(sealed.status().message())}});
}

}  // namespace

absl::Status StatusOfCopy(const TreeStream& stream) {
  return stream.failures().empty() ? absl::OkStatus()
                                   : Error(Printable(FirstFew(stream.failures(), 3)));
}

absl::Status RunVolumeCommand(const std::vector<std::string>& words) {
  if (words.size() != 3) return Error("this is for picket pipeline --kubernetes");
  const std::string& operation = words[0];
  if (operation == "begin" || operation == "resume")
    return FillVolume(words[1], operation == "resume");
  const StepFolder folder(words[1], words[2]);
  if (operation == "send") {
    TreeSender sender(stdout);
    sender.Send(AT_FDCWD, folder.sealed(), false);
    return StatusOfCopy(sender);
  }
  ASSIGN_OR_RETURN(const Json answer, AnswerOfVolume(operation, folder));
  return WriteAll(STDOUT_FILENO, ToLine(answer));
}

}  // namespace picket
