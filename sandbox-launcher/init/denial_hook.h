// `/.picket-init denials EVENT`: an AI agent's hook, which gives its model the new lines of
// $PICKET_DENIALS. It is part of init because that is the one program that every sandbox has.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_DENIAL_HOOK_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_DENIAL_HOOK_H_

namespace picket {

inline constexpr const char* kDenialsVariable = "PICKET_DENIALS";
inline constexpr const char* kDenialsFolder = "/run/picket/denials";
inline constexpr const char* kDenialsFile = "/run/picket/denials/denials.jsonl";

// Prints nothing where no denial is new. `event` is the agent's name for the hook's occasion.
// Returns the exit status.
int RunDenialHook(const char* event);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_DENIAL_HOOK_H_
