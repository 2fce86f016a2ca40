#include "agent/http_client.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "tests/support/scratch.h"

namespace picket {
namespace {

// The loader reads LD_LIBRARY_PATH only at a program's start, so the check runs in a new process.
TEST(HttpClient, AMissingLibraryFailsOnlyAConfigurationThatNeedsIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::optional<Scratch> libraries;
  if (std::getenv("PICKET_TEST_BROKEN_LIBCURL") == nullptr) {
    libraries.emplace().Write("libcurl.so.4", "");
    setenv("LD_LIBRARY_PATH", libraries->path().c_str(), 1);
    setenv("PICKET_TEST_BROKEN_LIBCURL", "1", 1);
  }
  const auto check = [] {
    AgentConfig config;
    const bool loads_without_webhook = HttpClient::LoadFor(config).ok();
    config.outputs.push_back({.kind = OutputConfig::kWebhook});
    std::cerr << HttpClient::LoadFor(config).message();
    _exit(loads_without_webhook ? 0 : 1);
  };
  EXPECT_EXIT(check(), ::testing::ExitedWithCode(0),
              "the output webhook needs libcurl.so.4; install it");
  unsetenv("LD_LIBRARY_PATH");
  unsetenv("PICKET_TEST_BROKEN_LIBCURL");
}

}  // namespace
}  // namespace picket
