#include "tests/e2e/networked.h"

#include <fcntl.h>
#include <sched.h>

#include <optional>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/child.h"
#include "base/files.h"
#include "base/json.h"

namespace picket {
namespace {

struct World {
  World() {
    if (unshare(CLONE_NEWNET) != 0) throw std::runtime_error("cannot make a network namespace");
    network = Must(Open("/proc/thread-self/ns/net", O_RDONLY));
    const Words environment = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"};
    const Outcome prepared =
        Process({TESTS_FOLDER "/mocks/prepare"}, folder.path(), environment).Wait();
    if (prepared.status != 0) throw std::runtime_error(prepared.err);
    servers.emplace(Words{"python3", "-B", TESTS_FOLDER "/mocks/world.py"}, folder.path(),
                    environment);
    if (!servers->Prints("ready")) throw std::runtime_error("the mocks did not start");
  }

  Scratch folder;
  Fd network;
  std::optional<Process> servers;
};

const World& TheWorld() {
  static const World kWorld;
  return kWorld;
}

}  // namespace

void Networked::SetUp() {
  EndToEnd::SetUp();
  if (IsSkipped() || HasFailure()) return;
  for (const char* program : {"curl", "ip", "openssl", "python3"})
    SKIP_UNLESS(FindSystemProgram(program), absl::StrCat("needs ", program));
  outside_ = Must(Open("/proc/thread-self/ns/net", O_RDONLY));
  ASSERT_EQ(setns(TheWorld().network.get(), CLONE_NEWNET), 0);
  Mocks().Write("seen.jsonl", "");
  workspace_.Write("ca.crt", Mocks().Read("ca.crt"));
  files_.Write("bin/client",
               "#!/usr/bin/python3 -S\n" + Must(ReadFile(TESTS_FOLDER "/workloads/client.py")),
               0755);
  flags_ = {"--resolver",         "127.0.0.1", "--mount",
            files_.PathOf("bin"), "--env",     "PATH=" + files_.PathOf("bin") + ":/usr/bin:/bin"};
}

void Networked::TearDown() {
  EndToEnd::TearDown();
  if (outside_.valid()) EXPECT_EQ(setns(outside_.get(), CLONE_NEWNET), 0);
}

const Scratch& Networked::Mocks() { return TheWorld().folder; }

Words Networked::Seen(const std::string& kind, const std::string& field) {
  Words values;
  for (const absl::string_view line :
       absl::StrSplit(Mocks().Read("seen.jsonl"), '\n', absl::SkipEmpty())) {
    const Json seen = Json::parse(line);
    if (seen["kind"] != kind) continue;
    const Json value = seen.value(Json::json_pointer(field), Json(""));
    values.push_back(value.is_string() ? value.get<std::string>() : value.dump());
  }
  return values;
}

void NetworkedOnEachTier::SetUp() {
  Networked::SetUp();
  UseTier(GetParam());
}

}  // namespace picket
