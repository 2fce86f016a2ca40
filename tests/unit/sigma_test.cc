// The rules here are written for these tests.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "policy/evaluate/user_rules.h"
#include "policy/parse/yaml_writer.h"
#include "policy/sigma/import.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

absl::StatusOr<Json> Imported(const std::string& detection,
                              const std::string& category = "process_creation") {
  const Scratch folder;
  std::set<std::string> taken;
  return ImportSigmaRule(
      folder.Write("own.yml", absl::StrCat("title: A title\nauthor: The tests\nlevel: high\ntags: "
                                           "[attack.t1059]\nlogsource: {product: linux, category: ",
                                           category, "}\ndetection: ", detection)),
      taken);
}

bool Detects(const std::string& detection, const Event& event, const EventContext& around,
             const std::string& category) {
  const Policy policy =
      Must(PolicyFrom(ToYaml({{"rules", Json::array({Must(Imported(detection, category))})}})));
  return !Must(UserRules::Create(policy.rules, {}))->Judge(event, around).empty();
}

// Of /usr/bin/tool, started by `bash -c job`.
bool DetectsCommand(const std::string& detection, const std::string& command) {
  return Detects(detection,
                 {.kind = PK_EXEC,
                  .ancestors = {{"/usr/bin/bash", "/bin/sh"}},
                  .program = {"/usr/bin/tool", "/usr/bin/tool"},
                  .args = absl::StrSplit(command, ' ')},
                 {.command_line = command, .parent_command_line = "bash -c job"},
                 "process_creation");
}

TEST(Sigma, KeepsWhatDescribesTheRule) {
  const Json rule = Must(Imported("{s: {Image: x}, condition: s}"));
  EXPECT_EQ(rule["title"], "A title");
  EXPECT_EQ(rule["author"], "The tests");
  EXPECT_EQ(rule["severity"], "high");
  EXPECT_EQ(rule["tags"][0], "attack.t1059");
  EXPECT_EQ(rule["action"], "alert");
}

TEST(Sigma, ExistsMeansPresentEvenIfEmpty) {
  EXPECT_TRUE(DetectsCommand("{s: {CommandLine|exists: true}, condition: s}", ""));
  EXPECT_FALSE(DetectsCommand("{s: {CommandLine|exists: false}, condition: s}", ""));
  const auto connects = [](const std::string& search, const std::string& host) {
    return Detects("{s: {" + search + "}, condition: s}",
                   {.kind = PK_CONNECT, .host = host, .protocol = PK_TCP, .facts = PK_EXISTS}, {},
                   "network_connection");
  };
  EXPECT_TRUE(connects("DestinationHostname|exists: false", ""));
  EXPECT_FALSE(connects("DestinationHostname|exists: false", "a.test"));
  EXPECT_TRUE(connects("DestinationPort|exists: true", ""));
}

TEST(Sigma, AuditdRulesOfExecsAndOfPathsAreImported) {
  const std::string auditd = "none, service: auditd";
  const auto runs = [&auditd](const std::string& detection, const std::string& command) {
    return Detects(detection, {.program = {"/usr/bin/tool"}, .args = absl::StrSplit(command, ' ')},
                   {.command_line = command}, auditd);
  };
  const std::string placed =
      "{s: {type: EXECVE, a0: tool, a2|endswith: .zip}, words: [quiet, silent], condition: s and "
      "words}";
  EXPECT_TRUE(runs(placed, "tool --quiet a.zip"));
  EXPECT_FALSE(runs(placed, "tool a.zip --quiet"));
  EXPECT_FALSE(runs(placed, "tool --loud a.zip"));
  EXPECT_TRUE(runs("{s: {type: SYSCALL, comm: tool}, condition: s}", "x"));
  const auto touches = [&auditd](const char* path, uint8_t access) {
    return Detects("{s: {type: PATH, nametype: CREATE, name|startswith: /etc/}, condition: s}",
                   {.kind = PK_FILE, .path = path, .access = access, .facts = PK_EXISTS}, {},
                   auditd);
  };
  EXPECT_TRUE(touches("/etc/a", PK_CREATE));
  EXPECT_FALSE(touches("/etc/a", PK_READ));
  EXPECT_FALSE(touches("/tmp/a", PK_CREATE));
  EXPECT_FALSE(Imported("{s: {type: SYSCALL, SYSCALL: mknod}, condition: s}", auditd).ok());
}

TEST(Sigma, ValuesMatchAsSigmaSays) {
  for (const auto& [search, hit, miss] : std::vector<std::array<std::string, 3>>{
           {"CommandLine: tool a", "TOOL A", "tool ab"},
           {"CommandLine|cased: tool A", "tool A", "tool a"},
           {"CommandLine|contains: ' -x '", "tool -x b", "tool -xb"},
           {"CommandLine|startswith: tool /", "tool /a/b", "a tool /"},
           {"CommandLine|endswith: [.sh, .py]", "tool a.PY", "tool a.py b"},
           {"CommandLine|contains|all: [one, two]", "tool two one", "tool one"},
           {"CommandLine: 'tool ?*/z'", "tool a/b/z", "tool /z"},
           {R"(CommandLine|contains: 'a\*')", "tool a*", "tool ab"},
           {R"(CommandLine|contains: '[a]{b,c}\d')", R"(tool [a]{b,c}\d)", "tool abd"},
           {"CommandLine|contains: $HOME", "tool $home", "tool home"},
           {"CommandLine|re: ' [0-9]{3}A'", "tool 123A", "tool 123a"},
           {"CommandLine|re|i: ' a+$'", "tool aA", "tool ab"},
           {"CommandLine|windash|contains: ' -f'", "tool /f", "tool +f"},
           {"CommandLine|base64offset|contains: secret", "tool YXNlY3JldA==", "tool secret"},
           {"Image|endswith: /tool, ParentImage|endswith: /bash, ParentCommandLine|contains: job, "
            "CommandLine|contains: x",
            "tool x", "tool y"}}) {
    const std::string detection = absl::StrCat("{s: {", search, "}, condition: s}");
    EXPECT_TRUE(DetectsCommand(detection, hit)) << search;
    EXPECT_FALSE(DetectsCommand(detection, miss)) << search;
  }
}

TEST(Sigma, ConditionsBindAsSigmaSays) {
  for (const auto& [condition, hit, miss] :
       std::vector<std::array<std::string, 3>>{{"s_a or s_b and c", "x a", "x b"},
                                               {"(s_a or s_b) and c", "x b c", "x a"},
                                               {"not s_a and s_b", "x b", "x c"},
                                               {"1 of s_* and not c", "x b", "x b c"},
                                               {"all of s_*", "x a b", "x a c"},
                                               {"all of them", "x a b c", "x a b"}}) {
    const std::string detection =
        "{s_a: {CommandLine|contains: a}, s_b: {CommandLine|contains: b}, c: "
        "{CommandLine|contains: c}, condition: '" +
        condition + "'}";
    EXPECT_TRUE(DetectsCommand(detection, hit)) << condition;
    EXPECT_FALSE(DetectsCommand(detection, miss)) << condition;
  }
}

TEST(Sigma, FilesAndConnections) {
  const std::string cron = "{s: {TargetFilename|startswith: /etc/cron}, condition: s}";
  EXPECT_TRUE(Detects(cron, {.kind = PK_FILE, .path = "/etc/cron.d/a", .access = PK_CREATE}, {},
                      "file_event"));
  EXPECT_FALSE(Detects(cron, {.kind = PK_FILE, .path = "/etc/cron.d/a", .access = PK_READ}, {},
                       "file_event"));
  const std::string pool =
      "{s: {DestinationHostname|endswith: .pool.test, DestinationPort: 3333, Initiated: 'true'}, "
      "condition: s}";
  Event connect{.kind = PK_CONNECT, .host = "a.pool.test", .port = 3333};
  connect.protocol = PK_TCP;
  connect.facts = PK_EXISTS;
  EXPECT_TRUE(Detects(pool, connect, {}, "network_connection"));
  EXPECT_FALSE(Detects(pool, connect, {.inbound = true}, "network_connection"));
}

TEST(Sigma, WhatCannotBeJudgedIsRefusedWithItsReason) {
  for (const auto& [detection, reason] : std::map<std::string, std::string>{
           {"{s: {LogonId: 1}, condition: s}", "LogonId"},
           {"{s: [word], condition: s}", "keywords"},
           {"{s: {Image|expand: x}, condition: s}", "expand"},
           {"{s: {Image: x}, condition: t}", "no search"},
           {"{s: {Image: x}, condition: s | count() > 2}", "aggregations"},
           {"{s: {Image|re: '(?<=a)'}, condition: s}", "regular expression"}})
    EXPECT_THAT(std::string(Imported(detection).status().message()), ::testing::HasSubstr(reason));
}

}  // namespace
}  // namespace picket
