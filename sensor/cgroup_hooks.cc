#include "sensor/cgroup_hooks.h"

#include <bpf/bpf.h>

#include <array>
#include <cstring>
#include <span>

#include "base/files.h"

namespace picket {

namespace {

struct CgroupHook {
  CgroupHooks group;
  const char* program;  // short enough for the kernel to keep whole
  bpf_attach_type type;
};

constexpr std::array<CgroupHook, 9> kCgroupHooks = {{
    {CgroupHooks::kJudging, "on_connect4", BPF_CGROUP_INET4_CONNECT},
    {CgroupHooks::kJudging, "on_connect6", BPF_CGROUP_INET6_CONNECT},
    {CgroupHooks::kJudging, "on_sendmsg4", BPF_CGROUP_UDP4_SENDMSG},
    {CgroupHooks::kJudging, "on_sendmsg6", BPF_CGROUP_UDP6_SENDMSG},
    {CgroupHooks::kHiding, "on_getpeername4", BPF_CGROUP_INET4_GETPEERNAME},
    {CgroupHooks::kHiding, "on_getpeername6", BPF_CGROUP_INET6_GETPEERNAME},
    {CgroupHooks::kHiding, "on_recvmsg4", BPF_CGROUP_UDP4_RECVMSG},
    {CgroupHooks::kHiding, "on_recvmsg6", BPF_CGROUP_UDP6_RECVMSG},
    {CgroupHooks::kAttached, "on_socket", BPF_CGROUP_INET_SOCK_CREATE},
}};

// The program of the hook's name that the cgroup has, if any.
absl::StatusOr<Fd> FindAttached(const Fd& cgroup, const CgroupHook& hook) {
  std::array<uint32_t, 64> ids{};
  uint32_t count = ids.size();
  RETURN_IF_ERROR(Check(bpf_prog_query(cgroup.get(), hook.type, 0, nullptr, ids.data(), &count),
                        "cannot list a cgroup's programs"));
  for (const uint32_t id : std::span(ids).first(count)) {
    ASSIGN_OR_RETURN(Fd program, Own(bpf_prog_get_fd_by_id(id), "cannot open a cgroup's program"));
    bpf_prog_info info{};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(program.get(), &info, &size) == 0 &&
        absl::string_view(info.name) == hook.program)
      return program;
  }
  return Fd();
}

}  // namespace

absl::Status AttachCgroupHooks(const SensorObjects& objects, const std::string& cgroup,
                               CgroupHooks which) {
  ASSIGN_OR_RETURN(const Fd folder, Open(cgroup, O_RDONLY | O_DIRECTORY));
  for (const CgroupHook& hook : kCgroupHooks) {
    const auto attach = [&] {
      return bpf_prog_attach(objects.Program(hook.program), folder.get(), hook.type,
                             BPF_F_ALLOW_MULTI) == 0;
    };
    if (hook.group != which || attach()) continue;
    // A container can have them still, from an agent that died while it was binding it.
    bpf_prog_detach2(objects.Program(hook.program), folder.get(), hook.type);
    if (!attach()) return ErrnoError("cannot attach the network hooks to the sandbox's cgroup");
  }
  return absl::OkStatus();
}

void DetachCgroupHooks(const SensorObjects& objects, const std::string& cgroup) {
  const Fd folder = Open(cgroup, O_RDONLY | O_DIRECTORY).value_or(Fd());
  for (const CgroupHook& hook : kCgroupHooks)
    bpf_prog_detach2(objects.Program(hook.program), folder.get(), hook.type);
}

absl::Status ReplaceCgroupHooks(const SensorObjects& objects, const std::string& cgroup) {
  const absl::StatusOr<Fd> folder = Open(cgroup, O_RDONLY | O_DIRECTORY);
  if (!folder.ok()) return absl::IsNotFound(folder.status()) ? absl::OkStatus() : folder.status();
  for (const CgroupHook& hook : kCgroupHooks) {
    ASSIGN_OR_RETURN(const Fd earlier, FindAttached(*folder, hook));
    const int program = objects.Program(hook.program);
    if (!earlier.valid() || IdOfBpfObject(earlier.get()) == IdOfBpfObject(program)) continue;
    struct bpf_prog_attach_opts options;
    std::memset(&options, 0, sizeof(options));
    options.sz = sizeof(options);
    options.flags = BPF_F_ALLOW_MULTI | BPF_F_REPLACE;
    options.replace_prog_fd = earlier.get();
    RETURN_IF_ERROR(Check(bpf_prog_attach_opts(program, folder->get(), hook.type, &options),
                          "cannot replace the network hooks of ", cgroup));
  }
  return absl::OkStatus();
}

}  // namespace picket
