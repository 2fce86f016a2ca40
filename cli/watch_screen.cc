#include "cli/watch_screen.h"

#include <absl/strings/str_format.h>
#include <poll.h>

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "policy/address.h"

// Last, and without macros such as `erase`, which are also names in the standard library.
#define NCURSES_NOMACROS
#include <ncurses.h>

namespace picket {
namespace {

struct Line {
  std::string text;
  attr_t style = A_NORMAL;
};

enum Colour : int16_t { kQuestionColour = 1, kViolationColour };

std::string Megabytes(int64_t bytes) { return absl::StrCat(bytes >> 20, " MiB"); }

std::string ShortSize(uint64_t bytes) {
  if (bytes < 10'000) return absl::StrCat(bytes, " B");
  return bytes < 10'000'000 ? absl::StrCat(bytes / 1000, " kB")
                            : absl::StrCat(bytes / 1'000'000, " MB");
}

// The destination comes first and the workload's own text last, so that it cannot pass for one.
std::vector<Line> QuestionLines(const WatchScreen::Content& content, size_t most) {
  std::vector<Line> lines;
  size_t chosen = 0;
  for (const from_sandbox::OpenQuestion& question : content.state.questions) {
    const bool is_chosen = question.number == content.chosen;
    if (is_chosen) chosen = lines.size();
    std::string destination = Printable(JoinHostAndPort(question.host, question.port));
    // It is the end of a name that says whose it is.
    if (const size_t room = std::max(COLS - 12, 10); destination.size() > room)
      destination.replace(0, destination.size() - room + 3, "...");
    lines.push_back(
        {absl::StrFormat("%s %3ds  %s   from %d: %s", is_chosen ? ">" : " ", question.seconds_left,
                         destination, question.pid, content.summary.CommandOf(question.pid)),
         static_cast<attr_t>(COLOR_PAIR(kQuestionColour)) | (is_chosen ? A_REVERSE : A_NORMAL)});
  }
  if (chosen >= most)
    lines.erase(lines.begin(), lines.begin() + static_cast<int>(chosen - most + 1));
  lines.resize(std::min(lines.size(), most));
  return lines;
}

std::vector<Line> HostLines(const LiveSummary& summary) {
  std::vector<std::pair<std::string, LiveSummary::Host>> hosts(summary.hosts().begin(),
                                                               summary.hosts().end());
  std::ranges::sort(hosts, std::greater(), [](const auto& each) { return each.second.last_seq; });
  std::vector<Line> lines;
  lines.reserve(hosts.size());
  for (const auto& [name, host] : hosts)
    lines.push_back(
        {absl::StrFormat("%7d %7d %9s %9s  %s", host.connections, host.refused,
                         ShortSize(host.bytes_sent), ShortSize(host.bytes_received), name)});
  return lines;
}

std::vector<Line> Styled(const auto& texts, attr_t style) {
  std::vector<Line> lines;
  lines.reserve(texts.size());
  for (const std::string& text : texts) lines.push_back({text, style});
  return lines;
}

// Each section gets a line in turn, so that a long one leaves room for the others.
void AddSections(const std::vector<std::pair<std::string, std::vector<Line>>>& sections, int room,
                 std::vector<Line>& lines) {
  std::vector<size_t> shown(sections.size());
  room -= 2 * static_cast<int>(sections.size());
  for (int before = room + 1; room > 0 && std::exchange(before, room) != room;) {
    for (size_t i = 0; i < sections.size() && room > 0; ++i) {
      if (shown[i] == sections[i].second.size()) continue;
      shown[i]++;
      room--;
    }
  }
  for (size_t i = 0; i < sections.size(); ++i) {
    const auto& [heading, all] = sections[i];
    lines.insert(lines.end(), {{""},
                               {shown[i] < all.size() ? absl::StrCat(heading, "  (", shown[i],
                                                                     " of ", all.size(), " shown)")
                                                      : heading,
                                A_BOLD}});
    lines.insert(lines.end(), all.begin(), all.begin() + static_cast<int>(shown[i]));
  }
}

// Inserted text is cut at the right edge, where added text would wrap.
void Put(int row, const Line& line) {
  attrset(static_cast<int>(line.style));
  mvinsstr(row, 0, line.text.c_str());
}

}  // namespace

absl::StatusOr<std::unique_ptr<WatchScreen>> WatchScreen::Open() {
  std::setlocale(LC_CTYPE, "");
  if (newterm(nullptr, stdout, stdin) == nullptr)
    return Error("this terminal is unknown; set TERM, for example to xterm-256color");
  raw();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  start_color();
  use_default_colors();
  init_pair(kQuestionColour, COLOR_YELLOW, -1);
  init_pair(kViolationColour, COLOR_RED, -1);
  return std::unique_ptr<WatchScreen>(new WatchScreen());
}

WatchScreen::~WatchScreen() { endwin(); }

void WatchScreen::Draw(const Content& content) {
  const LiveSummary& summary = content.summary;
  const from_sandbox::State& state = content.state;
  const std::vector<std::string> processes = summary.Processes();
  std::vector<Line> lines = {
      {summary.title(), A_BOLD},
      {absl::StrFormat("%s   cpu %.0f%%   memory %s of %s   %s",
                       state.frozen ? "FROZEN" : "running", 100 * content.cpus,
                       Megabytes(state.memory), Megabytes(state.memory_limit),
                       state.frozen ? summary.state() : ""),
       state.frozen ? A_REVERSE : A_NORMAL}};
  if (!state.questions.empty()) {
    lines.insert(lines.end(), {{""},
                               {absl::StrCat("QUESTIONS (", state.questions.size(),
                                             ")  o once  a allow for this run  A always  d deny"),
                                A_BOLD}});
    std::ranges::copy(QuestionLines(content, std::max(LINES / 4, 1)), std::back_inserter(lines));
  }
  AddSections({{absl::StrCat("PROCESSES (", processes.size(), ")"), Styled(processes, A_NORMAL)},
               {"CONNECT REFUSED      SENT  RECEIVED  HOSTS", HostLines(summary)},
               {absl::StrCat("VIOLATIONS (", summary.violation_count(), ")"),
                Styled(summary.violations(), COLOR_PAIR(kViolationColour))}},
              LINES - 2 - static_cast<int>(lines.size()), lines);
  erase();
  for (int row = 0; row < std::min<int>(LINES - 2, static_cast<int>(lines.size())); ++row)
    Put(row, lines[row]);
  Put(LINES - 2, {Printable(content.message)});
  Put(LINES - 1, {absl::StrCat(state.questions.size() > 1 ? " up/down choose " : "", " f ",
                               state.frozen ? "resume" : "freeze", "  K kill  q quit "),
                  A_REVERSE});
  refresh();
}

int WatchScreen::ReadKey(absl::Duration patience) {
  timeout(static_cast<int>(absl::ToInt64Milliseconds(patience)));
  const int key = getch();
  if (pollfd input{STDIN_FILENO, 0, 0}; key == ERR && poll(&input, 1, 0) > 0) return kHungUp;
  if (key == KEY_UP) return kUp;
  return key == KEY_DOWN ? kDown : key == ERR ? kNone : key;
}

}  // namespace picket
