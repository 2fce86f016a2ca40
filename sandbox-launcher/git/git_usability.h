// Judges which of the user's git settings can work in a sandbox.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_USABILITY_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_USABILITY_H_

#include <string>

#include "sandbox-launcher/git/user_git_settings.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class GitUsability {
 public:
  GitUsability(const Caller& caller, const MountPlan& mount_plan, const UserGitSettings& settings,
               bool ssh_agent);

  bool CanWork(const GitEntry& entry) const;
  // Whether the shell command starts with a program that the sandbox lacks.
  bool LacksProgram(const std::string& command) const;
  // Only SSH can sign there, through the lent agent.
  bool signs() const { return signs_; }

 private:
  bool HasFile(const std::string& path) const;

  const Caller& caller_;
  const MountPlan& mount_plan_;
  const bool ssh_agent_;
  bool signs_ = false;
};

// Whether the setting has git sign something.
bool TurnsSigningOn(const GitEntry& entry);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_USABILITY_H_
