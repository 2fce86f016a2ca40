// Recognises the settings of git's that hold a credential, or fetch one.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_CREDENTIALS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_CREDENTIALS_H_

#include <string>

namespace picket {

// `key` is as `git config --list` prints it.
bool IsGitCredential(const std::string& key, const std::string& value);

// The key's section and name, without the subsection, which may be a URL with a token in it.
std::string ShortGitKey(const std::string& key);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_CREDENTIALS_H_
