// Reads the sandbox's /proc, for init.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_PROC_FILES_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_PROC_FILES_H_

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>

namespace picket {

template <typename Visit>
void ForEachNumber(const std::string& folder, Visit visit) {
  DIR* entries = opendir(folder.c_str());
  if (entries == nullptr) return;
  while (const dirent* entry = readdir(entries)) {
    if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9') visit(std::string(entry->d_name));
  }
  closedir(entries);
}

inline std::string HeadOf(const std::string& path) {
  std::array<char, 128> text{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_PROC_FILES_H_
