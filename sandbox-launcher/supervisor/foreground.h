// Whether the caller's job may use the terminal.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_FOREGROUND_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_FOREGROUND_H_

namespace picket {

// False while the job is in the background of the terminal `fd`. A terminal that does not control
// the job has no background.
bool IsInForeground(int fd);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_FOREGROUND_H_
