#include "tests/support/scratch.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "policy/parse/load.h"

namespace picket {

namespace {

void HandOver(const std::string& path, uid_t user) {
  if (geteuid() == 0 && lchown(path.c_str(), user, user) != 0)
    throw std::runtime_error("cannot hand over " + path);
}

void MakeFoldersFor(const std::string& path, uid_t user) {
  if (std::filesystem::exists(path)) return;
  MakeFoldersFor(ParentOf(path), user);
  std::filesystem::create_directory(path);
  HandOver(path, user);
}

}  // namespace

Scratch::Scratch() : path_("/tmp/picket-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr || chmod(path_.c_str(), 0755) != 0)
    throw std::runtime_error("cannot make a scratch folder");
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void Scratch::GiveTo(uid_t user) {
  owner_ = user;
  HandOver(path_, user);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path_))
    HandOver(entry.path(), user);
}

std::string Scratch::Write(absl::string_view name, absl::string_view content, mode_t mode) const {
  std::string path = PathOf(name);
  MakeFoldersFor(ParentOf(path), owner_);
  std::ofstream(path) << content;
  HandOver(path, owner_);
  chmod(path.c_str(), mode);
  return path;
}

std::string Scratch::Read(absl::string_view name) const {
  return ReadFile(PathOf(name), 1 << 30).value_or("");
}

bool Scratch::Has(absl::string_view name) const {
  return std::filesystem::exists(std::filesystem::symlink_status(PathOf(name)));
}

absl::StatusOr<Policy> PolicyFrom(absl::string_view text) {
  const Scratch scratch;
  return LoadPolicy({scratch.Write("team.yaml", text)});
}

}  // namespace picket
