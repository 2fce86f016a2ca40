#include "cli/command.h"

#include <absl/time/clock.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "agent/api/sandbox_registry.h"
#include "audit/trail/collected_stream.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/collected_trails.h"
#include "policy/parse/quantity.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

Options::Options(const std::string& command, const std::string& description)
    : app_(std::make_unique<CLI::App>(description, "picket " + command)) {}

Options::~Options() = default;

Options& Options::Flag(const std::string& name, bool& value, const std::string& help) {
  CLI::Option* option = app_->add_flag(name, value, help);
  if (help.empty()) option->group("");
  return *this;
}

Options& Options::Value(const std::string& name, std::string& value, const std::string& type,
                        const std::string& help) {
  const auto not_empty = [](const std::string& text) {
    return text.empty() ? "its value is empty" : "";
  };
  app_->add_option(name, value, help)->type_name(type)->take_last()->check(not_empty);
  return *this;
}

Options& Options::Repeated(const std::string& name, std::vector<std::string>& values,
                           const std::string& type, const std::string& help) {
  app_->add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  return *this;
}

Options& Options::Argument(const std::string& name, std::string& value, const std::string& help,
                           bool required) {
  app_->add_option(name, value, help)->type_name("")->required(required);
  return *this;
}

Options& Options::Arguments(const std::string& name, std::vector<std::string>& values,
                            const std::string& help, bool required) {
  app_->add_option(name, values, help)->type_name("")->required(required)->allow_extra_args();
  return *this;
}

Options& Options::Words(std::vector<std::string>& words) {
  // Not a positional of CLI11's, which would split an argument like "[a,b]" into a list.
  app_->prefix_command()->footer("The command and its arguments follow the options, after --.");
  app_->final_callback([this, &words] {
    words = app_->remaining();
    if (!words.empty() && words[0] == "--") {
      words.erase(words.begin());
    } else if (!words.empty() && words[0].starts_with('-')) {
      throw CLI::ParseError("unknown option " + words[0], CLI::ExitCodes::ExtrasError);
    }
    if (words.empty()) throw CLI::RequiredError("a command");
  });
  return *this;
}

absl::Status Options::Parse(const Invocation& invocation) {
  if (!invocation.options_like.empty()) {
    for (const CLI::Option* option : app_->get_options()) {
      for (const std::string& name : option->get_lnames()) {
        if (!option->get_group().empty() && ("--" + name).starts_with(invocation.options_like))
          Print("--" + name + "\n");
      }
    }
    return absl::CancelledError("");
  }
  try {
    app_->parse(std::vector(invocation.arguments.rbegin(), invocation.arguments.rend() - 1));
  } catch (const CLI::CallForHelp&) {
    Print(app_->help());
    return absl::CancelledError("");
  } catch (const CLI::ParseError& error) {
    return Error(error.what(), "; see ", app_->get_name(), " --help");
  }
  return absl::OkStatus();
}

bool NeedsElevation(const Invocation& invocation) {
  return geteuid() != 0 && !invocation.caller.served;
}

int Fail(const absl::Status& error, int status) {
  if (absl::IsCancelled(error)) return 0;
  std::fflush(stdout);
  Say(error.message());
  return status;
}

void Print(absl::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

absl::StatusOr<absl::Time> ParseMoment(const std::string& flag, const std::string& text) {
  if (const absl::StatusOr<absl::Duration> ago = ParseDuration(text); ago.ok())
    return absl::Now() - *ago;
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%d%ET%H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S",
                             "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    if (absl::Time time; absl::ParseTime(format, text, absl::LocalTimeZone(), &time, nullptr))
      return time;
  }
  return Error(flag, ": ", Quoted(text),
               " is neither a duration like 2h nor a time like 2030-01-31T09:00:00Z");
}

absl::StatusOr<std::vector<std::string>> FindTrails(const Invocation& invocation,
                                                    const std::vector<std::string>& names) {
  std::vector<std::string> trails;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const std::vector<std::string> found,
                     invocation.caller.state.FindTrails(name));
    for (const std::string& file : found) {
      ASSIGN_OR_RETURN(const std::vector<std::string> held,
                       IsCollectedStream(file) ? TrailsOfStream(file) : std::vector{file});
      trails.insert(trails.end(), held.begin(), held.end());
    }
  }
  return trails;
}

absl::StatusOr<std::string> ResolveSandbox(const Caller& caller, const std::string& id) {
  if (id != "last") return id;
  // Root can read every user's trails.
  const UserRights rights(caller);
  ASSIGN_OR_RETURN(const std::vector<std::string> trails, caller.state.FindTrails(id));
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(trails[0]));
  Record first;
  if (!reader.Next(first).value_or(false)) return Error(trails[0], " is empty");
  return std::string(first.header().sandbox);
}

bool IsBeingWritten(const StateFolder& state, const std::string& trail) {
  return std::ranges::any_of(ReadRegistry(state), [&trail](const RegistryEntry& entry) {
    return RealPath(entry.trail) == RealPath(trail);
  });
}

absl::StatusOr<std::vector<std::string>> ParseWithTrails(Options& options,
                                                         const Invocation& invocation) {
  std::vector<std::string> names;
  RETURN_IF_ERROR(options.Arguments("TRAIL", names, kTrailHelp).Parse(invocation));
  return FindTrails(invocation, names);
}

}  // namespace picket
