#include "sandbox-launcher/supervisor/widener.h"

#include <absl/cleanup/cleanup.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "gateway/host/sockets.h"
#include "policy/parse/egress.h"
#include "sandbox-launcher/mounts/live_mount.h"
#include "sandbox-launcher/user_rights.h"
#include "sensor/sandbox_state_map.h"

namespace picket {
namespace {

Value FlagValue(const std::string& flag, const std::string& text) {
  return {text, {std::make_shared<std::string>(flag)}};
}

}  // namespace

absl::Status Widener::Widen(const Widening& widening, const std::string& by) {
  if (!widening.mount && parts_.policy.threat == Threat::kCritical)
    return Error("the threat critical shares no port with the host");
  ASSIGN_OR_RETURN(const std::string added, widening.publish ? Publish(*widening.publish, by)
                                            : widening.host_port
                                                ? AddHostPort(*widening.host_port, by)
                                                : Mount(widening.mount.value_or(""), by));
  parts_.reporter.Tell(absl::StrCat(by, " allowed ", added));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Widener::Publish(const std::string& port, const std::string& by) {
  NetworkOptions asked;
  RETURN_IF_ERROR(asked.Publish(FlagValue("--publish", port)));
  const PublishedPort wanted = asked.published.at(0);
  absl::StatusOr<Fd> listener;
  {
    const ServedRights served;
    listener = ListenOnLoopback(wanted.host);
  }
  if (!listener.ok()) return Error("--publish: ", listener.status().message());
  std::vector<PublishedPort>& published = parts_.policy.network.published;
  published.push_back(wanted);
  RETURN_IF_ERROR(parts_.network.ChangeEgress({.published = wanted.Describe(), .by = by},
                                              [&published] { published.pop_back(); }));
  RETURN_IF_ERROR(parts_.network.Publish(*std::move(listener), wanted.sandbox));
  return absl::StrCat("port ", wanted.sandbox, " to be reached at 127.0.0.1:", wanted.host);
}

absl::StatusOr<std::string> Widener::AddHostPort(const std::string& port, const std::string& by) {
  std::vector<uint16_t>& ports = parts_.policy.host_ports;
  const size_t before = ports.size();
  RETURN_IF_ERROR(picket::AddHostPort(FlagValue("--host-port", port), parts_.policy));
  if (ports.size() > before)
    RETURN_IF_ERROR(parts_.network.ChangeEgress({.host_port = ports.back(), .by = by},
                                                [&ports] { ports.pop_back(); }));
  SetHostPorts(parts_.sensor, ports);
  return "the host's port " + port;
}

absl::StatusOr<std::string> Widener::Mount(const std::string& path, const std::string& by) {
  const std::optional<pid_t> init = parts_.tier.MountsOwner();
  if (!init)
    return Error("the ", NameIn(kTierNames, parts_.policy.tier),
                 " tier cannot add a folder while it runs; use `picket cp`");
  const auto mount = [&]() -> absl::StatusOr<std::string> {
    absl::StatusOr<PlannedMount> planned;
    {
      const ServedRights served;
      planned = PlanLiveMount(FlagValue("--mount", path), parts_.caller, parts_.policy,
                              parts_.mount_plan);
    }
    RETURN_IF_ERROR(planned.status());
    RETURN_IF_ERROR(parts_.controller.Freeze(FreezeReason::kPolicyChange));
    const absl::Cleanup thaw = [this] {
      parts_.controller.Thaw(FreezeReason::kPolicyChange).IgnoreError();
    };
    RETURN_IF_ERROR(parts_.controller.AwaitFrozen());
    RETURN_IF_ERROR(AttachLiveMount(*planned, parts_.mount_plan, *init));
    // The workload must not run with a folder that its trail does not show.
    const absl::Status recorded =
        parts_.network.ChangeEgress({.mount = planned->path, .by = by}, [] {});
    if (!recorded.ok()) parts_.controller.Kill(RunResult::Failure(recorded.message()));
    RETURN_IF_ERROR(recorded);
    return "the folder " + planned->path;
  };
  absl::StatusOr<std::string> added = mount();
  return added.ok() ? added : Error("cannot add ", Quoted(path), ": ", added.status().message());
}

}  // namespace picket
