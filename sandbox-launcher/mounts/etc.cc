#include "sandbox-launcher/mounts/etc.h"

#include <fnmatch.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "sandbox-launcher/network/certificates.h"

namespace picket {

namespace {

constexpr std::array kSharedNames = {"ImageMagick-*",
                                     "R",
                                     "alternatives",
                                     "bash.bashrc",
                                     "bashrc",
                                     "chromium.d",
                                     "crypto-policies",
                                     "debian_version",
                                     "emacs",
                                     "fonts",
                                     "fp*.cfg",
                                     "gdb",
                                     "gnucobol",
                                     "groff",
                                     "inputrc",
                                     "java*",
                                     "ld.so.*",
                                     "locale.alias",
                                     "localtime",
                                     "lsb-release",
                                     "magic",
                                     "manpath.config",
                                     "mime.types",
                                     "mono",
                                     "nanorc",
                                     "os-release",
                                     "perl",
                                     "php",
                                     "profile",
                                     "protocols",
                                     "python3*",
                                     "services",
                                     "shells",
                                     "terminfo",
                                     "texmf",
                                     "timezone",
                                     "vim",
                                     "xml"};

constexpr std::array kSharedPaths = {"/etc/ssl/certs",        "/etc/ssl/cert.pem",
                                     "/etc/ssl/openssl.cnf",  "/etc/ca-certificates/extracted",
                                     "/etc/pki/ca-trust",     "/etc/pki/tls/certs",
                                     "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
                                     "/etc/maven/m2.conf",    "/etc/maven/logging",
                                     "/etc/dpkg/origins"};

bool IsSharedName(const std::string& name) {
  return std::ranges::any_of(kSharedNames, [&name](const char* pattern) {
    return pattern[0] == name[0] && fnmatch(pattern, name.c_str(), 0) == 0;
  });
}

// With the full name, from which git and others make an author.
std::string OwnUsers(const MountPlan& mount_plan) {
  const passwd* account = mount_plan.maps_owner ? nullptr : getpwuid(mount_plan.uid);
  return absl::StrCat("root:x:0:0:root:/root:/bin/sh\n", mount_plan.user, ":x:", mount_plan.uid,
                      ":", mount_plan.gid, ":", account != nullptr ? account->pw_gecos : "", ":",
                      mount_plan.anchors.home,
                      ":/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n");
}

std::string OwnGroups(const MountPlan& mount_plan) {
  // Each name may take a request to a directory server.
  constexpr size_t kMostNames = 64;
  std::map<gid_t, std::string> names = {
      {0, "root"}, {mount_plan.gid, mount_plan.user}, {65534, "nogroup"}};
  for (const gid_t gid : mount_plan.groups) {
    if (const group* known = names.size() < kMostNames ? getgrgid(gid) : nullptr)
      names[gid] = known->gr_name;
  }
  std::string lines;
  for (const auto& [gid, name] : names) {
    const bool is_member = std::ranges::count(mount_plan.groups, gid) > 0;
    absl::StrAppend(&lines, name, ":x:", gid, ":", is_member ? mount_plan.user : "", "\n");
  }
  return lines;
}

}  // namespace

std::vector<std::string> SharedEtcPaths() {
  std::vector<std::string> paths(kSharedPaths.begin(), kSharedPaths.end());
  for (const std::string& name : ListFolder("/etc")) {
    if (IsSharedName(name)) paths.push_back("/etc/" + name);
  }
  // File by file, so that there is room for a policy of Picket's among them.
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry("/etc/chromium", error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->is_regular_file(error)) paths.push_back(entry->path());
  }
  return paths;
}

bool IsSharedWithHost(const std::string& path) {
  const auto holds = [&path](const char* shared) { return IsWithin(path, shared); };
  absl::string_view inner = path;
  return std::ranges::any_of(kSystemFolders, holds) || std::ranges::any_of(kSharedPaths, holds) ||
         (absl::ConsumePrefix(&inner, "/etc/") &&
          IsSharedName(std::string(inner.substr(0, inner.find('/')))));
}

std::string MergeAccounts(const std::string& own, absl::string_view image) {
  std::string merged = own;
  for (const absl::string_view line : absl::StrSplit(image, '\n', absl::SkipEmpty())) {
    if (!absl::StrContains("\n" + own, absl::StrCat("\n", line.substr(0, line.find(':')), ":")))
      absl::StrAppend(&merged, line, "\n");
  }
  return merged;
}

std::vector<std::pair<std::string, std::string>> OwnEtcFiles(const MountPlan& mount_plan) {
  std::vector<std::pair<std::string, std::string>> files = {
      {"passwd", OwnUsers(mount_plan)},
      {"group", OwnGroups(mount_plan)},
      {"hostname", mount_plan.hostname + "\n"},
      {"hosts",
       absl::StrCat("127.0.0.1 localhost ", mount_plan.hostname,
                    mount_plan.is_guest ? "\n::1" : "\n::1 localhost", " ip6-localhost\n")},
      {"host.conf", "multi on\n"},
      // A dot in the host's name would make a domain to search. `search .` stops that, but has libc
      // ask twice for a name that is refused.
      {"resolv.conf",
       absl::StrCat("nameserver 127.0.0.1\n",
                    mount_plan.hostname.find('.') == std::string::npos ? "" : "search .\n")},
      // With no source of shadow entries, a program that looks up a user, as Perl does, does not
      // try /etc/shadow and break the baseline.
      {"nsswitch.conf",
       "passwd: files\ngroup: files\nshadow: none\ngshadow: none\nhosts: files dns\n"},
  };
  if (!mount_plan.all_authorities.empty()) {
    files.emplace_back(NameOf(kAddedAuthoritiesFile), mount_plan.added_authorities);
    files.emplace_back(NameOf(kAllAuthoritiesFile), mount_plan.all_authorities);
    CertificateSet trusted;
    trusted.AddPem(mount_plan.all_authorities);
    files.emplace_back(NameOf(kJavaAuthoritiesFile), trusted.ToJavaStore());
  }
  return files;
}

}  // namespace picket
