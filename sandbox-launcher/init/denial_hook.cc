#include "sandbox-launcher/init/denial_hook.h"

#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace picket {
namespace {

struct HookDenial {
  uint64_t number = 0;
  std::string message;  // still escaped as JSON
};

// DenialFeed puts the number first in a line and the message last, so that init needs no parser.
std::vector<HookDenial> ReadDenials(std::FILE* file) {
  constexpr std::string_view kStart = R"({"number":)";
  constexpr std::string_view kMessage = R"(,"message":")";
  constexpr std::string_view kEnd = "\"}\n";
  std::vector<HookDenial> denials;
  char* text = nullptr;
  for (size_t room = 0; getline(&text, &room, file) > 0;) {
    std::string_view line = text;
    const size_t message = line.find(kMessage);
    if (!line.starts_with(kStart) || !line.ends_with(kEnd) || message == std::string_view::npos)
      continue;
    line.remove_suffix(kEnd.size());
    denials.push_back({std::strtoull(text + kStart.size(), nullptr, 10),
                       std::string(line.substr(message + kMessage.size()))});
  }
  std::free(text);
  return denials;
}

// Notes that denials up to `newest` are told, and returns how far they were before. Hooks run side
// by side, and a policy may forbid every file, so the note is in the sandbox's shared memory.
uint64_t ClaimUpTo(uint64_t newest) {
  constexpr key_t kKey = 0x7069636b;
  void* memory = shmat(shmget(kKey, sizeof(uint64_t), IPC_CREAT | 0600), nullptr, 0);
  if (reinterpret_cast<intptr_t>(memory) == -1) return 0;
  auto& told = *static_cast<std::atomic<uint64_t>*>(memory);
  uint64_t before = told.load();
  while (before < newest && !told.compare_exchange_weak(before, newest)) {
  }
  return before;
}

}  // namespace

int RunDenialHook(const char* event) {
  constexpr size_t kMostTold = 10;
  // An agent takes it for a failure if its input is not read.
  for (std::array<char, 1 << 16> input{};
       isatty(STDIN_FILENO) == 0 && read(STDIN_FILENO, input.data(), input.size()) > 0;) {
  }
  std::FILE* file = std::fopen(kDenialsFile, "re");
  if (file == nullptr) {
    std::perror(kDenialsFile);
    return 1;
  }
  const std::vector<HookDenial> denials = ReadDenials(file);
  std::fclose(file);
  if (denials.empty()) return 0;

  const uint64_t told = ClaimUpTo(denials.back().number);
  std::vector<std::string_view> messages;
  for (auto denial = denials.rbegin();
       denial != denials.rend() && denial->number > told && messages.size() <= kMostTold;
       ++denial) {
    if (std::ranges::count(messages, denial->message) == 0) messages.emplace_back(denial->message);
  }
  if (messages.empty()) return 0;
  if (messages.size() > kMostTold) messages.back() = "earlier denials are in $PICKET_DENIALS";
  std::string list;
  for (const std::string_view message : messages) list.insert(0, "\\n- " + std::string(message));
  std::printf(R"({"hookSpecificOutput":{"hookEventName":"%s","additionalContext":")"
              "You run in a Picket sandbox, whose policy only the user can change, from outside. "
              "Picket has just reported:%s\"}}\n",
              event, list.c_str());
  return 0;
}

}  // namespace picket
