// Tests against the mock model of tests/mocks/model.py.
#ifndef PICKET_TESTS_E2E_MODELLED_H_
#define PICKET_TESTS_E2E_MODELLED_H_

#include <absl/strings/str_cat.h>

#include <filesystem>
#include <string>

#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {

class Modelled : public Networked {
 protected:
  static constexpr const char* kNoRemoval =
      "rules: [{id: no-rm, on: tool, match: {input: 'rm *'}, action: deny, reason: Keep it.}]\n";

  void SetUp() override {
    Networked::SetUp();
    if (IsSkipped() || HasFailure()) return;
    TrustMocks();
    has_mocks_ = true;
    // `agent` runs each call's command, and `ask PATH [FIELDS]` makes one request.
    files_.Write("bin/agent",
                 "#!/usr/bin/python3 -S\n" + Must(ReadFile(TESTS_FOLDER "/workloads/agent.py")),
                 0755);
    files_.Write("bin/ask", R"(#!/bin/sh
path=$1 fields=$2; shift 2
curl -sS -m 30 "$@" "https://model.test$path" -H 'Content-Type: application/json' -d @- <<END
{$fields "model": "asked", "tools": [{}], "messages": [{"role": "user", "content": "private words"}]}
END
)",
                 0755);
  }

  void TearDown() override {
    if (has_mocks_) std::filesystem::remove(Mocks().PathOf("plan.json"));
    Networked::TearDown();
  }

  static void Plan(const std::string& json) { Mocks().Write("plan.json", json); }

  void UseModel(const std::string& more = "", const char* detail = "calls") {
    UsePolicy(
        absl::StrCat("egress: [{host: model.test, model: true, ports: [443, 8443]}, ok.test, "
                     "{host: api.test, mcp: true}]\ntrail: {model: ",
                     detail, "}\n", more));
  }

  // One field of each record of that type.
  static std::vector<Json> Each(const Outcome& run, const std::string& type,
                                const std::string& field) {
    std::vector<Json> values;
    for (const Json& record : run.Records(type))
      values.push_back(record.value(Json::json_pointer(field), Json()));
    return values;
  }

 private:
  bool has_mocks_ = false;
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_MODELLED_H_
