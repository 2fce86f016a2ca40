// The JSON interface, and the Python SDK as pip installs it.
#include "base/child.h"
#include "tests/e2e/detached_fixture.h"

namespace picket {
namespace {

class Sdk : public Detached {
 protected:
  void SetUp() override {
    Detached::SetUp();
    if (IsSkipped() || HasFailure()) return;
    SKIP_UNLESS(FindSystemProgram("sudo") &&
                    Execute({"python3", "-c", "import setuptools, wheel, pip"}).status == 0,
                "needs sudo, pip, setuptools and wheel");
    Host("cp -r " TESTS_FOLDER
         "/../sdk/python ~/source; python3 -m pip install --quiet --no-index "
         "--no-build-isolation --target ~/site ~/source; test -e ~/site/picket/py.typed");
    variables_ = {"PYTHONPATH=" + files_.PathOf("home/site"), "PYTHONDONTWRITEBYTECODE=1"};
  }
};

TEST_F(Sdk, PassesItsOwnTests) {
  const Outcome tested = Shell("python3 -X dev -W error " TESTS_FOLDER "/sdk/test_sandbox.py");
  EXPECT_EQ(tested.status, 0) << tested.err;
  EXPECT_THAT(tested.err, ::testing::EndsWith("\nOK\n"));
}

TEST_F(Sdk, TheExampleRunsTheModelsToolCallInASandbox) {
  workspace_.Write("task.sh", "test $$ -lt 100 && test -z \"$ANTHROPIC_API_KEY\" && echo tool-42");
  const Outcome done = Shell(
      "ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=key "
      "python3 " TESTS_FOLDER "/../examples/sdk/tool_loop.py mock go");
  EXPECT_THAT(done.out, ::testing::StartsWith("Let me see.it printed tool-42\n0 violations"))
      << done.err;
}

TEST_F(Detached, TheJsonInterfaceRefusesWhatItDoesNotUnderstand) {
  for (const auto& [request, error] :
       {std::pair("", "one JSON object"),
        {R"({"op":"end","sandbox":"a"})", "\"version\": 1"},
        {R"({"version":2,"op":"end","sandbox":"a"})", "\"version\": 1"},
        {R"({"version":1,"op":"fly"})", "unknown op"},
        {R"({"version":1,"op":"end"})", "sandbox"},
        {R"({"version":1,"op":"exec","sandbox":"a","args":["a"],"tmeout":"1s"})", "tmeout"}}) {
    workspace_.Write("request", request);
    const Outcome refused = Shell("picket api <request");
    EXPECT_EQ(refused.status, 1);
    EXPECT_EQ(refused.Lines().at(0)["code"], "bad_request") << request;
    EXPECT_THAT(TextOf(refused.Lines().at(0), "message"), HasSubstr(error));
  }
}

}  // namespace

}  // namespace picket
