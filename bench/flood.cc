// Opens a million files that are not there, 400,000 a second, and notes how long that took.
// With twice as many, the trail would pass its budget and begin a new file.
#include <fcntl.h>

#include <chrono>
#include <fstream>
#include <string>

int main() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (int event = 0; event < 1'000'000; ++event) {
    while (Clock::now() < start + event * std::chrono::nanoseconds(2500)) {
    }
    // Below a folder that is missing, so that the kernel has nothing to look up or to remember.
    open(("absent/" + std::to_string(event)).c_str(), O_RDONLY);
  }
  std::ofstream("measured")
      << std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}
