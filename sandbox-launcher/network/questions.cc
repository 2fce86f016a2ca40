#include "sandbox-launcher/network/questions.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "policy/address.h"
#include "policy/compile/pattern.h"
#include "policy/parse/egress.h"

namespace picket {
namespace {

constexpr size_t kMostOpenQuestions = 16;

// The narrowest usual entry of egress that has the destination.
std::string EntryFor(const QuestionRecord& question) {
  return question.port == 80 || question.port == 443
             ? question.host
             : JoinHostAndPort(question.host, question.port);
}

// Whether an entry, as `--allow` takes it, has the destination. Without a port, it may have
// `any_port`.
bool EntryCovers(const std::string& text, const QuestionRecord& question, bool any_port) {
  Policy policy;
  if (!AddEgress({text, {std::make_shared<std::string>("allow")}}, policy).ok()) return false;
  const EgressEntry& entry = policy.egress[0];
  const std::optional<Address> address = Address::Parse(question.host);
  if (entry.cidr.empty() ? address || !HostMatches(entry.host, question.host)
                         : !address || !Cidr::Parse(entry.cidr).value().Contains(*address))
    return false;
  if (entry.ports.empty()) return any_port || question.port == 80 || question.port == 443;
  const PortRange range = PortRange::Parse(entry.ports[0]).value();
  return range.first <= question.port && question.port <= range.last;
}

}  // namespace

std::string Questions::WhyNotAsked(const from_gateway::Question& asked) const {
  if (!parts_.policy.asks || !(IsHostName(asked.host) || Address::Parse(asked.host)))
    return "it cannot be asked about";
  if (const auto denied = denied_.find(JoinHostAndPort(asked.host, asked.port));
      denied != denied_.end())
    return denied->second + " denied it";
  if (open_.size() >= kMostOpenQuestions)
    return absl::StrCat("nobody was asked, since ", kMostOpenQuestions,
                        " questions are open already");
  return "";
}

void Questions::Ask(const from_gateway::Question& asked) {
  const QuestionRecord record{
      .number = asked_ + 1, .host = asked.host, .port = asked.port, .pid = asked.pid};
  std::string refusal = WhyNotAsked(asked);
  if (refusal.empty() && !parts_.agent.Call(RecordRequest{.question = record}).ok())
    refusal = "nobody was asked, since the agent cannot record the question";
  if (!refusal.empty()) return parts_.network.Settle({asked.host, asked.port, refusal});
  const int32_t number = ++asked_;
  Question& question = open_.try_emplace(number, parts_.loop).first->second;
  question.record = record;
  question.deadline = MonotonicNow() + parts_.policy.ask_timeout;
  question.timer.Set(parts_.policy.ask_timeout,
                     [this, number] { Close(number, QuestionState::kTimeout, std::nullopt); });
  // A workload can print such a line too, so it only says where the real questions are.
  parts_.reporter.TellEveryone(absl::StrCat(
      "a connection to ", JoinHostAndPort(asked.host, asked.port),
      " waits for your answer; in another terminal: picket watch ", parts_.reporter.sandbox()));
}

std::vector<int32_t> Questions::Find(
    const std::function<bool(const QuestionRecord&)>& matches) const {
  std::vector<int32_t> numbers;
  for (const auto& [number, question] : open_) {
    if (matches(question.record)) numbers.push_back(number);
  }
  return numbers;
}

void Questions::Close(int32_t number, QuestionState state, const std::optional<std::string>& by) {
  QuestionRecord record = open_.at(number).record;
  open_.erase(number);
  record.state = state;
  record.by = by;
  parts_.agent.Record({.question = record});
  std::string refusal = IsYes(state) ? "" : "the sandbox ended";
  if (state == QuestionState::kTimeout)
    refusal = "nobody answered within " + absl::FormatDuration(parts_.policy.ask_timeout);
  if (state == QuestionState::kDenied) {
    denied_[JoinHostAndPort(record.host, record.port)] = by.value_or("");
    refusal = by.value_or("") + " denied it";
  }
  parts_.network.Settle({record.host, record.port, refusal});
}

void Questions::Answer(const to_sandbox::Answer& answer, const std::string& by, const Done& done) {
  if (!IsYes(answer.state) && answer.state != QuestionState::kDenied)
    return done(Error("that is no answer"));
  const std::vector<int32_t> numbers = Find([&answer](const QuestionRecord& question) {
    return answer.number ? question.number == answer.number
                         : EntryCovers(answer.host, question, true);
  });
  if (numbers.empty())
    return done(absl::NotFoundError(
        answer.number ? "that question is no longer open"
                      : absl::StrCat("no question on ", Quoted(answer.host), " is open")));
  const bool lasts = answer.state == QuestionState::kRun || answer.state == QuestionState::kAlways;
  std::vector<std::string> entries;
  for (const int32_t number : numbers) {
    const QuestionRecord& question = open_.at(number).record;
    const std::string entry =
        EntryCovers(answer.host, question, false) ? answer.host : EntryFor(question);
    if (lasts && std::ranges::count(entries, entry) == 0) entries.push_back(entry);
    if (!lasts) Close(number, answer.state, by);
  }
  Allow(entries, 0, by, answer.state, done);
}

void Questions::Allow(const std::vector<std::string>& entries, size_t next, const std::string& by,
                      QuestionState state, const Done& done) {
  if (next == entries.size()) return done(entries);
  parts_.network.Allow({.by = by, .allow = entries[next]}, parts_.marks(),
                       [=, this](const absl::Status& allowed) {
                         if (!allowed.ok()) return done(allowed);
                         OnAllowed(entries[next], by, state);
                         Allow(entries, next + 1, by, state, done);
                       });
}

void Questions::OnAllowed(const std::string& entry, const std::string& by, QuestionState state) {
  for (const int32_t number : Find([&entry](const QuestionRecord& question) {
         return EntryCovers(entry, question, false);
       }))
    Close(number, state, by);
}

void Questions::Finish() {
  while (!open_.empty()) Close(open_.begin()->first, QuestionState::kEnded, std::nullopt);
}

std::vector<from_sandbox::OpenQuestion> Questions::Open() const {
  std::vector<from_sandbox::OpenQuestion> questions;
  questions.reserve(open_.size());
  for (const auto& [number, question] : open_) {
    const QuestionRecord& record = question.record;
    questions.push_back({number, record.host, record.port, record.pid,
                         absl::ToInt64Seconds(question.deadline - MonotonicNow())});
  }
  return questions;
}

}  // namespace picket
