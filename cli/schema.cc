#include "policy/parse/schema.h"

#include "cli/command.h"

namespace picket {

int SchemaCommand(const Invocation& invocation) {
  const absl::Status parsed =
      Options("schema", "Print the JSON Schema of policies, which gives editors completion.")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  Print(PolicySchema().dump(2) + "\n");
  return 0;
}

}  // namespace picket
