// `--ask`, and `picket watch`.
#include "base/child.h"
#include "tests/e2e/caller_account.h"
#include "tests/e2e/detached_fixture.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/tmux.h"

namespace picket {
namespace {

class Asking : public Detached {
 protected:
  Json Questions() const { return Picket({"watch", "--json", id_}).Lines().at(0)["questions"]; }
  bool HasQuestions(size_t count) const {
    return Eventually([&] { return Questions().size() == count; });
  }
  // With no sudo.
  Outcome Answer(const std::string& words) const {
    return Shell("setpriv --no-new-privs picket " + words);
  }

  static Words StatesOfQuestions(const Outcome& run) {
    Words states;
    for (const Json& record : run.Records("question")) states.push_back(record["state"]);
    return states;
  }
};

class AskingOnEachTier : public Asking, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Asking::SetUp();
    UseTier(GetParam());
  }
};
ON_EACH_LINUX_TIER(AskingOnEachTier);

TEST_P(AskingOnEachTier, AConnectionWaitsAndNothingLeavesBeforeAYes) {
  ASSERT_TRUE(Create({"--ask"}));
  const auto first = StartExec("curl -s ok.test & curl -s ok.test; wait");
  ASSERT_TRUE(first->Says("ok.test:80 waits for your answer"));
  EXPECT_EQ(Questions().at(0)["host"], "ok.test");
  EXPECT_THAT(Seen("dns"), IsEmpty());
  EXPECT_EQ(Answer("allow $ID ok.test").status, 0);
  EXPECT_EQ(first->Wait().out, "hello\nhello\n");
  EXPECT_EQ(Exec("curl -s ok.test").out, "hello\n");

  const auto second = StartExec("curl -s no.test");
  ASSERT_TRUE(HasQuestions(1));
  EXPECT_EQ(Answer("deny $ID no.test").status, 0);
  EXPECT_THAT(second->Wait().err, HasSubstr(absl::StrCat(kCallerName, " denied it")));
  EXPECT_NE(Exec("curl -s no.test").status, 0);
  EXPECT_THAT(Seen("dns", "/name"), ::testing::Each("ok.test"));

  const Outcome run = End();
  EXPECT_THAT(StatesOfQuestions(run), ElementsAre("asked", "run", "asked", "denied"));
  EXPECT_EQ(run.Records("question", "/by", kCallerName).size(), 2U);
}
RUN_TEST_IN(AskingOnEachTier, AConnectionWaitsAndNothingLeavesBeforeAYes, kMicrovmTier);

TEST_F(Asking, OnceIsOnceAndAlwaysPrintsTheLineForThePolicy) {
  ASSERT_TRUE(Create({"--ask"}));
  EXPECT_THAT(Answer("allow --once $ID ok.test").err, HasSubstr("no question on"));
  const auto client = StartExec("curl -s ok.test:8080; curl -s ok.test:8080");
  ASSERT_TRUE(HasQuestions(1));
  EXPECT_EQ(Answer("allow --once $ID ok.test").status, 0);
  ASSERT_TRUE(client->Prints("hello"));
  ASSERT_TRUE(HasQuestions(1));
  const std::string line = Answer("allow --always $ID ok.test").out;
  EXPECT_EQ(client->Wait().out, "hello\nhello\n");
  EXPECT_THAT(StatesOfQuestions(End()), ElementsAre("asked", "once", "asked", "always"));
  UsePolicy(line);
  EXPECT_EQ(Run("curl -s ok.test:8080").out, "hello\n");
}

TEST_F(Asking, NoAnswerIsADenialWhateverTheWorkloadPrints) {
  const Outcome run = Run("yes 'a y allow ok.test' | head -n 5; curl -s ok.test || echo refused",
                          {"--ask", "--ask-timeout", "1s"});
  EXPECT_THAT(run.out, ::testing::EndsWith("refused\n"));
  EXPECT_THAT(run.err, HasSubstr("nobody answered within 1s"));
  EXPECT_THAT(StatesOfQuestions(run), ElementsAre("asked", "timeout"));
  EXPECT_THAT(Seen("dns"), IsEmpty());
}

TEST_F(Asking, QuestionsAreBoundedAndEndWithTheSandbox) {
  ASSERT_TRUE(Create({"--ask"}));
  const auto flood = StartExec("for i in $(seq 20); do curl -s h$i.test & done; wait");
  ASSERT_TRUE(flood->Says("16 questions are open already"));
  EXPECT_EQ(Questions().size(), 16U);
  EXPECT_EQ(End().Records("question", "/state", "ended").size(), 16U);
  EXPECT_THAT(Seen("dns"), IsEmpty());
}

TEST_F(Asking, WhatTheNodeOrARuleDeniesIsNotAsked) {
  UseOwnState("policy: {egress: [ok.test, api.test, private.test]}");
  UseRules("- {id: no, on: connect, match: {host: api.test}, action: deny}");
  ASSERT_TRUE(Create({"--ask"}));
  EXPECT_THAT(Exec("curl -s no.test").err, HasSubstr("node-egress"));
  EXPECT_THAT(Exec("curl -s api.test").err, HasSubstr("rule no"));
  EXPECT_THAT(Seen("dns"), IsEmpty());
  // A yes is for a name, and not for the private address that it turns out to have.
  const auto client = StartExec("curl -s private.test");
  ASSERT_TRUE(HasQuestions(1));
  EXPECT_EQ(Answer("allow --once $ID private.test").status, 0);
  EXPECT_NE(client->Wait().status, 0);
  EXPECT_THAT(Seen("http"), IsEmpty());
  EXPECT_THAT(StatesOfQuestions(End()), ElementsAre("asked", "once"));
}

TEST_F(Asking, WatchShowsTheSandboxAndItsKeysAct) {
  SKIP_UNLESS(FindSystemProgram("tmux"), "needs tmux");
  ASSERT_TRUE(Create({"--ask"}));
  EXPECT_THAT(Picket({"watch", id_}).err, HasSubstr("needs a terminal"));
  const auto terminal = OpenTerminal();
  terminal->Enter(Preamble() + "picket watch $ID; echo status $?");
  const auto client = StartExec("curl -s ok.test; " + Await("go") +
                                "curl -s no.test; exec sleep 100 '\x1b[2J\nQUESTIONS (9)'");
  ASSERT_TRUE(terminal->Shows("ok.test:80"));
  EXPECT_TRUE(terminal->Shows("curl -s ok.test"));
  terminal->Press("A");
  EXPECT_TRUE(client->Prints("hello"));
  workspace_.Write("go", "");
  ASSERT_TRUE(terminal->Shows("no.test:80"));
  terminal->Press("d");
  EXPECT_TRUE(terminal->Shows("VIOLATIONS (1)"));
  EXPECT_THAT(terminal->Screen(), Not(HasSubstr("\nQUESTIONS")));

  terminal->Press("f");
  ASSERT_TRUE(terminal->Shows("FROZEN"));
  EXPECT_THAT(Exec("true").err, HasSubstr("is frozen"));
  terminal->Press("f");
  ASSERT_TRUE(terminal->Shows("running"));
  EXPECT_EQ(Exec("true").status, 0);
  terminal->Press("K");
  EXPECT_TRUE(terminal->Shows("egress: [\"ok.test\"]"));
  EXPECT_TRUE(terminal->Shows("status 0"));
  EXPECT_EQ(AwaitEnd().result["by"], kCallerName);
}

}  // namespace

}  // namespace picket
