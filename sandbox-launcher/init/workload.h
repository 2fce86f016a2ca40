// A command as init receives it, and the steps by which a child of init's becomes that command.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_WORKLOAD_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_WORKLOAD_H_

#include <linux/filter.h>

#include <vector>

#include "sandbox-launcher/init/protocol.h"

namespace picket {

struct Workload {
  const InitSpec* spec = nullptr;
  sock_fprog filter{};
  const char* folder = nullptr;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::vector<int> fds;
  int terminal = -1;
  int users = -1;
  // Any but the main command does, so that it has a terminal of its own and can be ended whole.
  bool leads_session = false;
};

// `memory` has an InitSpec and all that follows it, and must outlive the result.
Workload ReadSpec(void* memory);

// Makes a terminal, and puts it among the workload's descriptors. Returns its master, or -1.
int OpenTerminal(Workload& workload);

// Returns only on failure, with what failed.
InitMessage::Type Become(Workload& workload);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_WORKLOAD_H_
