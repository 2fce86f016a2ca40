#include "policy/evaluate/text_fields.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "policy/parse/rule.h"

namespace picket {

namespace {

std::vector<std::string> UnlessEmpty(const std::string& text) {
  return text.empty() ? std::vector<std::string>() : std::vector{text};
}

std::vector<std::string> FlagText(bool holds) { return {holds ? "true" : "false"}; }

std::vector<std::string> TextsOfTrait(TextField field, const ProcessTraits* traits) {
  if (traits == nullptr || !traits->uid) return {};
  if (field == TextField::kUid) return {absl::StrCat(*traits->uid)};
  if (field == TextField::kTerminal) return FlagText(traits->has_terminal);
  if (field == TextField::kPrivileged) return FlagText(traits->is_privileged);
  if (field == TextField::kSha256) return UnlessEmpty(traits->sha256);
  std::vector<std::string> names;
  for (size_t bit = 0; bit < kCapabilityNames.size(); ++bit) {
    if ((traits->capabilities >> bit & 1) != 0) names.push_back(NameIn(kCapabilityNames, bit));
  }
  return names;
}

}  // namespace

std::vector<std::string> TextsOfField(TextField field, const Event& event,
                                      const EventContext& around) {
  const auto names = [](const Program& program) {
    return program.path == program.invoked_as ? std::vector{program.path}
                                              : std::vector{program.path, program.invoked_as};
  };
  switch (field) {
    case TextField::kExecutable:
      return names(event.program);
    case TextField::kParentExecutable:
      return names(event.ancestors.empty() ? Program() : event.ancestors.back());
    case TextField::kCommandLine:
      return {std::string(around.command_line)};
    case TextField::kParentCommandLine:
      return {std::string(around.parent_command_line)};
    case TextField::kCwd:
      return {std::string(around.cwd)};
    case TextField::kUser:
      return {std::string(around.user)};
    case TextField::kFullPath:
      return event.kind == PK_FILE && !event.target.empty() ? std::vector{event.path, event.target}
                                                            : std::vector{event.path};
    case TextField::kHostname:
      return {event.host};
    case TextField::kIp:
      return {event.protocol == PK_UNIX ? "" : event.address.ToString()};
    case TextField::kDirection:
      return {around.inbound ? "inbound" : "outbound"};
    case TextField::kImage:
      return {std::string(around.image)};
    case TextField::kRequestedPath:
      return UnlessEmpty(event.requested);
    case TextField::kSymlinkTarget:
      if (event.symlink_target.empty()) return {};
      return {event.symlink_target, AbsolutePath(event.symlink_target, ParentOf(event.path))};
    case TextField::kMode:
      return UnlessEmpty(event.mode);
    case TextField::kTruncates:
      return FlagText(event.truncates);
    default:
      break;
  }
  if (field < TextField::kArg0) return TextsOfTrait(field, around.traits);
  const size_t position = static_cast<size_t>(field) - static_cast<size_t>(TextField::kArg0);
  if (position >= event.args.size()) return {};
  return {event.args[position]};
}

absl::StatusOr<std::string> CanonicalValue(TextField field, const Value& value) {
  const std::string name = NameIn(kTextFieldNames, field);
  std::string text = absl::AsciiStrToLower(value.text);
  if (field == TextField::kTerminal || field == TextField::kPrivileged ||
      field == TextField::kTruncates) {
    ASSIGN_OR_RETURN(const bool holds, AsYaml(value).Flag("value of " + name));
    return FlagText(holds)[0];
  }
  const bool is_glob = text.find_first_of("*?[{") != std::string::npos;
  const auto has_only = [&text](const char* digits) {
    return text.find_first_not_of(digits) == std::string::npos;
  };
  switch (field) {
    case TextField::kCapabilities: {
      const Value bare{std::string(absl::StripPrefix(text, "cap_")), value.where};
      if (!is_glob) RETURN_IF_ERROR(AsYaml(bare).Choice("capability", kCapabilityNames).status());
      return bare.text;
    }
    case TextField::kSha256:
      if (is_glob || (text.size() == 64 && has_only("0123456789abcdef"))) return text;
      return value.where.Error("sha256 takes 64 hexadecimal digits");
    case TextField::kUid:
      if (is_glob || has_only("0123456789")) return text;
      return value.where.Error("uid takes a number, such as 0");
    case TextField::kMode:
      if (is_glob) return text;
      if (text.size() <= 4 && has_only("01234567")) return std::string(4 - text.size(), '0') + text;
      return value.where.Error("mode takes up to four octal digits, such as 4755");
    default:
      return value.text;
  }
}

}  // namespace picket
