// Tells the sensor the origins that it cannot see for itself. bpf/stamps.h keeps them from then on.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_STAMPS_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_STAMPS_H_

#include <optional>
#include <string>

#include "bpf/abi.h"
#include "sandbox-launcher/origins/sandbox_files.h"

namespace picket {

class Stamps {
 public:
  // `map` is the sensor's map of origins. It is needed only once a file is named.
  Stamps(const SandboxFiles& files, pk_sandbox& state, int map)
      : files_(files), state_(state), map_(map) {}

  // Names the sandbox's own mounts, and stamps the committed files and their folders.
  void Begin();

  // Returns the origin that the sensor has for the file, after stamping it if it is committed.
  uint8_t Update(const SandboxFiles::Examined& file);
  // Stamps the committed files in a folder, and the folder too if all its files have an origin.
  void UpdateFolder(const std::string& path);
  bool Has(const struct statx& info) const { return Find(info).has_value(); }
  void Forget(const struct statx& info);

 private:
  bool UpdateTree(const std::string& path, size_t& budget);
  pk_origin_key KeyOf(const struct statx& info) const;
  std::optional<pk_stamp> Find(const struct statx& info) const;
  void StampAsCommitted(const struct statx& info);

  const SandboxFiles& files_;
  pk_sandbox& state_;
  int map_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_STAMPS_H_
