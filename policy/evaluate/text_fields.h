// The texts of an event and its process that `when` can match.
#ifndef PICKET_POLICY_EVALUATE_TEXT_FIELDS_H_
#define PICKET_POLICY_EVALUATE_TEXT_FIELDS_H_

#include <optional>
#include <string>
#include <vector>

#include "policy/evaluate/evaluator.h"
#include "policy/model.h"

namespace picket {

// In the order of their bits.
inline constexpr Names<41> kCapabilityNames = {"chown",
                                               "dac_override",
                                               "dac_read_search",
                                               "fowner",
                                               "fsetid",
                                               "kill",
                                               "setgid",
                                               "setuid",
                                               "setpcap",
                                               "linux_immutable",
                                               "net_bind_service",
                                               "net_broadcast",
                                               "net_admin",
                                               "net_raw",
                                               "ipc_lock",
                                               "ipc_owner",
                                               "sys_module",
                                               "sys_rawio",
                                               "sys_chroot",
                                               "sys_ptrace",
                                               "sys_pacct",
                                               "sys_admin",
                                               "sys_boot",
                                               "sys_nice",
                                               "sys_resource",
                                               "sys_time",
                                               "sys_tty_config",
                                               "mknod",
                                               "lease",
                                               "audit_write",
                                               "audit_control",
                                               "setfcap",
                                               "mac_override",
                                               "mac_admin",
                                               "syslog",
                                               "wake_alarm",
                                               "block_suspend",
                                               "audit_read",
                                               "perfmon",
                                               "bpf",
                                               "checkpoint_restore"};

// Of a process, as its last exec left it. Without `uid`, only `started` is known.
struct ProcessTraits {
  absl::Duration started;
  std::optional<int64_t> uid;
  uint64_t capabilities = 0;
  bool has_terminal = false;
  bool is_privileged = false;
  std::string sha256;
};

// What `when` can ask about, beyond the event.
struct EventContext {
  absl::string_view command_line;
  absl::string_view parent_command_line;
  absl::string_view cwd;
  absl::string_view user;
  bool inbound = false;
  std::vector<std::string> marks;
  absl::string_view image;
  const ProcessTraits* traits = nullptr;
};

// A condition holds if any of these matches. There is none for a field that the event lacks.
std::vector<std::string> TextsOfField(TextField field, const Event& event,
                                      const EventContext& around);

// Returns a rule's glob for the field in the form of its texts, such as `sys_admin` for
// CAP_SYS_ADMIN. Fails if it could match none of them.
absl::StatusOr<std::string> CanonicalValue(TextField field, const Value& value);

}  // namespace picket

#endif  // PICKET_POLICY_EVALUATE_TEXT_FIELDS_H_
