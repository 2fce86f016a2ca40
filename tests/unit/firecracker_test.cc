#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <set>

#include "sandbox-launcher/tiers/microvm/frames.h"
#include "sandbox-launcher/tiers/microvm/machine.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

// The names are those of Firecracker's API description, version 1.17.
TEST(Firecracker, ItsConfigurationHasTheRequiredFieldsAndNoOthers) {
  const Json config =
      FirecrackerConfig({.memory_mib = 512, .cpus = 2, .disks = {{"system"}, {"mount-1", true}}});
  const auto keys = [](const Json& object) {
    std::set<std::string> names;
    for (const auto& [name, value] : object.items()) names.insert(name);
    return names;
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(keys(config), ElementsAre("boot-source", "drives", "machine-config", "vsock"));
  EXPECT_THAT(keys(config["boot-source"]),
              ElementsAre("boot_args", "initrd_path", "kernel_image_path"));
  EXPECT_THAT(keys(config["machine-config"]), ElementsAre("mem_size_mib", "vcpu_count"));
  EXPECT_THAT(keys(config["vsock"]), ElementsAre("guest_cid", "uds_path"));
  EXPECT_THAT(keys(config["drives"][1]),
              ElementsAre("drive_id", "is_read_only", "is_root_device", "path_on_host"));
  EXPECT_EQ(config["drives"][0]["is_read_only"], true);
  EXPECT_EQ(config["drives"][1]["is_read_only"], false);
  EXPECT_THAT(TextOf(config["drives"][1], "drive_id"), ::testing::MatchesRegex("[a-z0-9_]+"));
  EXPECT_EQ(absl::StrCat(TextOf(config["vsock"], "uds_path"), "_", kVsockPort), kChannelFile);
}

TEST(Firecracker, ItsJailIsNamedForTheFileThatALinkLeadsTo) {
  const Scratch folder;
  std::filesystem::create_symlink(folder.Write("firecracker-v1.13.1-x86_64", ""),
                                  folder.PathOf("firecracker"));
  EXPECT_EQ(JailerFolder(folder.PathOf("firecracker")), "/firecracker-v1.13.1-x86_64/guest/root");
}

TEST(Firecracker, AVersionWithoutAcpiIsRefused) {
  for (const char* printed : {"Firecracker v1.8.0\n", "Firecracker v1.13.1\n\nmore"})
    EXPECT_TRUE(CheckFirecrackerVersion(printed).ok()) << printed;
  for (const char* printed : {"Firecracker v1.7.0\n", "Firecracker v0.25.2", "", "usage"})
    EXPECT_FALSE(CheckFirecrackerVersion(printed).ok()) << printed;
}

}  // namespace
}  // namespace picket
