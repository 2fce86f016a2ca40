#include "tests/e2e/caller_account.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sched.h>
#include <sys/mount.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/files.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

void MountOrThrow(const std::string& source, const std::string& target, const char* type, int flags,
                  const char* options = nullptr) {
  if (mount(source.c_str(), target.c_str(), type, flags, options) != 0)
    throw std::runtime_error(std::string(ErrnoError("cannot mount on ", target).message()));
}

// Holds the files that cover those in /etc.
const Scratch& AccountFiles() {
  static const Scratch kFiles;
  return kFiles;
}

void CoverInEtc(const std::string& name, const std::string& text, mode_t mode = 0644) {
  MountOrThrow(AccountFiles().Write(name, text, mode), "/etc/" + name, nullptr, MS_BIND);
}

// The lines of /etc/passwd or /etc/group that are not about the tests' own numbers.
std::string OtherEntries(const std::string& file) {
  std::string kept;
  for (const absl::string_view line :
       absl::StrSplit(Must(ReadFile(file)), '\n', absl::SkipEmpty())) {
    if (!absl::StrContains(line, absl::StrCat(":", kCallerId, ":")) &&
        !absl::StrContains(line, absl::StrCat(":", kTeamId, ":")))
      absl::StrAppend(&kept, line, "\n");
  }
  return kept;
}

// Covers each folder above `path` that only its owner may enter, such as /root, with an open one
// that has the same entries.
void OpenTheWayTo(const std::string& path) {
  namespace fs = std::filesystem;
  if (path == "/") return;
  const std::string folder = ParentOf(path);
  OpenTheWayTo(folder);
  if ((fs::status(folder).permissions() & fs::perms::others_exec) != fs::perms::none) return;
  const Fd covered = Must(Open(folder, O_PATH));
  MountOrThrow("tmpfs", folder, "tmpfs", 0, "mode=755");
  for (const fs::directory_entry& entry : fs::directory_iterator(PathOfFd(covered.get()))) {
    const fs::path place = folder / entry.path().filename();
    if (entry.is_symlink()) {
      fs::copy_symlink(entry, place);
      continue;
    }
    if (entry.is_directory())
      fs::create_directory(place);
    else
      std::ofstream(place).flush();
    MountOrThrow(entry.path(), place, nullptr, MS_BIND | MS_REC);
  }
}

}  // namespace

void CreateCallerAccount() {
  if (unshare(CLONE_NEWNS) != 0) throw std::runtime_error("cannot make a mount namespace");
  MountOrThrow("", "/", nullptr, MS_REC | MS_PRIVATE);
  CoverInEtc("passwd", OtherEntries("/etc/passwd"));
  SetCallerHome("/nonexistent");
  CoverInEtc("group", absl::StrCat(OtherEntries("/etc/group"), kCallerName, ":x:", kCallerId, ":\n",
                                   kTeamName, ":x:", kTeamId, ":", kCallerName,
                                   "\npicket-admitted:x:", kAdmittedId, ":\n"));
  // Debian's defaults, but with no look-up of the host's name, and nothing in the host's log.
  const std::string sudoers = absl::StrCat(
      "Defaults env_reset, use_pty, !fqdn, !syslog, !pam_session, !pam_acct_mgmt\n"
      "Defaults "
      "secure_path=/usr/local/sbin\\:/usr/local/bin\\:/usr/sbin\\:/usr/bin\\:/sbin\\:/bin\n"
      "root, ",
      kCallerName, " ALL=(ALL:ALL) NOPASSWD: ALL\n");
  if (std::filesystem::exists("/etc/sudoers")) CoverInEtc("sudoers", sudoers, 0440);
  OpenTheWayTo(RealPath(PICKET_PROGRAM).value());
  OpenTheWayTo(RealPath(TESTS_FOLDER).value());
}

void SetCallerHome(const std::string& home) {
  static const std::string kOthers = OtherEntries("/etc/passwd");
  const std::string accounts = absl::StrCat(kOthers, kCallerName, ":*:", kCallerId, ":", kCallerId,
                                            "::", home, ":/bin/sh\n");
  // A run that is starting may be reading the file.
  if (accounts != AccountFiles().Read("passwd")) AccountFiles().Write("passwd", accounts);
}

}  // namespace picket
