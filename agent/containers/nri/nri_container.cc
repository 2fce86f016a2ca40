#include "agent/containers/nri/nri_container.h"

#include "policy/selector.h"

namespace picket {

namespace {

Labels MapOfProto(const ProtoMessage& message, uint32_t field) {
  Labels map;
  for (const ProtoMessage& entry : message.Messages(field)) map[entry.Text(1)] = entry.Text(2);
  return map;
}

Json ProfileOfProto(const ProtoMessage& seccomp) {
  Json profile = {{"defaultAction", seccomp.Text(1)},    {"architectures", seccomp.Texts(3)},
                  {"flags", seccomp.Texts(4)},           {"listenerPath", seccomp.Text(5)},
                  {"listenerMetadata", seccomp.Text(6)}, {"syscalls", Json::array()}};
  if (seccomp.Has(2)) profile["defaultErrnoRet"] = seccomp.Message(2).Number(1);
  for (const ProtoMessage& syscall : seccomp.Messages(7)) {
    Json& entry = profile["syscalls"].emplace_back(
        Json{{"names", syscall.Texts(1)}, {"action", syscall.Text(2)}});
    if (syscall.Has(3)) entry["errnoRet"] = syscall.Message(3).Number(1);
    for (const ProtoMessage& test : syscall.Messages(4))
      entry["args"].push_back({{"index", test.Number(1)},
                               {"value", test.Number(2)},
                               {"valueTwo", test.Number(3)},
                               {"op", test.Text(4)}});
  }
  return profile;
}

std::string ProtoOfSeccompEntry(const Json& entry) {
  ProtoWriter syscall;
  for (const std::string& name : TextsOf(entry, "names")) syscall.Text(1, name);
  syscall.Text(2, TextOf(entry, "action"));
  if (entry.contains("errnoRet"))
    syscall.Text(3, ProtoWriter().Number(1, NumberOf(entry, "errnoRet")).bytes());
  for (const Json& test : FieldOf(entry, "args"))
    syscall.Text(4, ProtoWriter()
                        .Number(1, NumberOf(test, "index"))
                        .Number(2, NumberOf(test, "value"))
                        .Number(3, NumberOf(test, "valueTwo"))
                        .Text(4, TextOf(test, "op"))
                        .bytes());
  return syscall.bytes();
}

}  // namespace

NriContainer NriContainer::Parse(const ProtoMessage& pod, const ProtoMessage& container) {
  constexpr uint64_t kUnconfined = 1;
  Labels annotations = MapOfProto(container, 6);
  const std::string& image = annotations["io.kubernetes.cri.image-name"];
  NriContainer parsed{
      .request = {
          .id = container.Text(1),
          .pid = static_cast<int32_t>(container.Number(12)),
          .annotations = {{"io.kubernetes.cri.sandbox-namespace", pod.Text(4)},
                          {"io.kubernetes.cri.sandbox-name", pod.Text(2)},
                          {"io.kubernetes.cri.sandbox-uid", pod.Text(3)},
                          {"io.kubernetes.cri.container-name", container.Text(3)},
                          {"io.kubernetes.cri.image-name",
                           image.empty() ? annotations["io.kubernetes.cri-o.ImageName"] : image}},
          .process = {{"args", container.Texts(7)}, {"env", container.Texts(8)}},
          .labels = MapOfProto(pod, 5),
          .created = true}};
  const ProtoMessage settings = container.Message(11);
  if (settings.Has(8)) parsed.request.seccomp = ProfileOfProto(settings.Message(8));
  parsed.tells_seccomp = settings.Has(8) || settings.Message(7).Number(1) == kUnconfined;
  return parsed;
}

std::string SeccompAdjustment(const Json& profile) {
  ProtoWriter seccomp;
  seccomp.Text(1, TextOf(profile, "defaultAction"));
  if (profile.contains("defaultErrnoRet"))
    seccomp.Text(2, ProtoWriter().Number(1, NumberOf(profile, "defaultErrnoRet")).bytes());
  for (const std::string& architecture : TextsOf(profile, "architectures"))
    seccomp.Text(3, architecture);
  for (const std::string& flag : TextsOf(profile, "flags")) seccomp.Text(4, flag);
  seccomp.Text(5, TextOf(profile, "listenerPath")).Text(6, TextOf(profile, "listenerMetadata"));
  for (const Json& entry : FieldOf(profile, "syscalls"))
    seccomp.Text(7, ProtoOfSeccompEntry(entry));
  // CreateContainerResponse.adjust.linux.seccomp_policy
  return ProtoWriter()
      .Text(1, ProtoWriter().Text(6, ProtoWriter().Text(6, seccomp.bytes()).bytes()).bytes())
      .bytes();
}

}  // namespace picket
