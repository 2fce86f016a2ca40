// Which process last changed each file, by the sandbox's trails.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_WRITERS_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_WRITERS_H_

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

namespace picket {

class Writers {
 public:
  // A trail that is gone or damaged names nobody.
  explicit Writers(const std::vector<std::string>& trails);

  // Describes the last writer, as in "/usr/bin/sed (pid 7): sed -i s/a/b/ notes"; empty where no
  // trail says.
  std::string Of(std::string path) const;

 private:
  void Read(const std::string& trail);

  absl::flat_hash_map<std::string, std::string> by_path_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_WRITERS_H_
