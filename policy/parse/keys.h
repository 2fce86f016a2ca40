// The keys of each map in a policy. The parser and the JSON Schema both go by these.
#ifndef PICKET_POLICY_PARSE_KEYS_H_
#define PICKET_POLICY_PARSE_KEYS_H_

#include "policy/model.h"

namespace picket {

inline constexpr Names<15> kPolicyKeys = {"version", "name",    "extends", "disable", "exceptions",
                                          "mode",    "sandbox", "limits",  "egress",  "secrets",
                                          "lists",   "rules",   "select",  "actions", "trail"};
inline constexpr Names<2> kTrailKeys = {"detail", "model"};
inline constexpr Names<2> kSelectKeys = {"namespaces", "labels"};
inline constexpr Names<23> kSandboxKeys = {
    "threat",    "tier",     "image", "root",        "workspace",         "mounts",
    "env",       "state",    "etc",   "protect_git", "nested_namespaces", "oom_kill",
    "settings",  "undo",     "keep",  "ssh_agent",   "publish",           "host_ports",
    "add_hosts", "resolver", "ask",   "ask_timeout", "fail_on_violation"};
inline constexpr Names<2> kSettingsKeys = {"path", "without"};
inline constexpr Names<3> kMountKeys = {"path", "access", "optional"};
inline constexpr Names<6> kMountAccessNames = {"read", "write",     "ro",
                                               "rw",   "read-only", "read-write"};
inline constexpr Names<9> kLimitKeys = {"timeout", "cpu_time", "memory", "cpus",  "pids",
                                        "disk",    "upload",   "idle",   "tokens"};
inline constexpr Names<8> kEgressKeys = {"host",    "cidr",  "sandbox", "ports",
                                         "methods", "paths", "model",   "mcp"};
inline constexpr Names<3> kSecretKeys = {"hosts", "from", "optional"};
inline constexpr Names<2> kSecretSourceKeys = {"env", "file"};
inline constexpr Names<17> kRuleKeys = {
    "id",     "on",    "match",  "except", "when", "ignore_case", "action",  "mode",    "severity",
    "reason", "title", "author", "tags",   "mark", "rate",        "require", "examples"};
inline constexpr Names<2> kRateKeys = {"count", "per"};
inline constexpr Names<2> kExampleKeys = {"hit", "miss"};
inline constexpr Names<5> kOperatorKeys = {"all", "any", "not", "cased", "regex"};

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_KEYS_H_
