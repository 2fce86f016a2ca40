#include "audit/trail/trusted_keys.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"

namespace picket {

namespace {

std::vector<std::string> VisibleFilesIn(const std::string& folder) {
  std::vector<std::string> files;
  for (const std::string& name : ListVisible(folder))
    files.push_back(absl::StrCat(folder, "/", name));
  return files;
}

}  // namespace

std::vector<std::string> KeyFilesOf(const StateFolder& state) {
  std::vector<std::string> files = VisibleFilesIn(state.earlier_keys());
  files.insert(files.begin(), state.public_key());
  return files;
}

absl::StatusOr<TrustedKeys> TrustedKeys::Read(const std::vector<std::string>& sources,
                                              const StateFolder& state) {
  TrustedKeys trusted;
  for (const std::string& source : sources.empty() ? KeyFilesOf(state) : sources) {
    std::error_code unreadable;
    if (source.size() == 64 && std::ranges::all_of(source, absl::ascii_isxdigit)) {
      RETURN_IF_ERROR(trusted.AddText(source, source));
    } else if (std::filesystem::is_directory(source, unreadable)) {
      const std::vector<std::string> files = VisibleFilesIn(source);
      if (files.empty()) return Error("the folder ", source, " holds no key");
      for (const std::string& file : files) RETURN_IF_ERROR(trusted.AddFile(file));
    } else {
      RETURN_IF_ERROR(trusted.AddFile(source));
    }
  }
  return trusted;
}

absl::Status TrustedKeys::AddFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string whole, ReadFile(path));
  absl::string_view rest = absl::StripAsciiWhitespace(absl::StripPrefix(whole, "\xef\xbb\xbf"));
  // OpenSSL reads only the first of several.
  for (size_t next = 0; next != absl::string_view::npos;) {
    rest.remove_prefix(next);
    RETURN_IF_ERROR(AddText(rest, path));
    next = rest.find("-----BEGIN PUBLIC KEY", 1);
  }
  return absl::OkStatus();
}

absl::Status TrustedKeys::AddText(absl::string_view text, const std::string& source) {
  ASSIGN_OR_RETURN(PublicKey key, PublicKey::Parse(text, source));
  if (Find(key.hex()) == nullptr) keys_.push_back(std::move(key));
  return absl::OkStatus();
}

const PublicKey* TrustedKeys::Find(const std::string& hex) const {
  const auto found = std::ranges::find(keys_, hex, &PublicKey::hex);
  return found == keys_.end() ? nullptr : &*found;
}

}  // namespace picket
