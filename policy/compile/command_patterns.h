// The patterns by which the matcher reads a command's subcommand, options and operands.
#ifndef PICKET_POLICY_COMPILE_COMMAND_PATTERNS_H_
#define PICKET_POLICY_COMPILE_COMMAND_PATTERNS_H_

#include <vector>

#include "policy/compile/pattern.h"
#include "policy/model.h"

namespace picket {

// For a value of `subcommand`, `options` or `operands`. Each goes below PK_ROOT_ARG.
absl::StatusOr<std::vector<Pattern>> ParseCommandPattern(Field field, const std::string& text);

// What is known of common programs, in the form of bpf/matcher/command.h. Each goes below
// PK_ROOT_COMMAND.
std::vector<Pattern> GrammarPatterns();

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_COMMAND_PATTERNS_H_
