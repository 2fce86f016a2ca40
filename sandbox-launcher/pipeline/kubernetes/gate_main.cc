// The first program of a step's pod. It executes the step's command only once the file is not
// empty, which it becomes when the node's agent has said that the pod is under the step's policy.
// It is static, since it runs in the step's own image.

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

int main(int count, char** arguments) {
  constexpr int kTriesInTenMinutes = 6000;
  if (count < 3) return std::fputs("usage: picket-gate FILE COMMAND...\n", stderr) < 0 ? 1 : 2;
  struct stat info{};
  for (int tries = 0; stat(arguments[1], &info) != 0 || info.st_size == 0; ++tries) {
    if (tries == kTriesInTenMinutes) {
      std::fputs("picket: no agent has guarded this pod, so its step does not run\n", stderr);
      return 125;
    }
    usleep(100'000);
  }
  execvp(arguments[2], &arguments[2]);
  const int error = errno;
  std::fprintf(stderr, "picket: cannot run the step's command: %s\n", std::strerror(error));
  return error == ENOENT ? 127 : 126;
}
