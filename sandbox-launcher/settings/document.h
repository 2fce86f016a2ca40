// A file of settings in JSON or TOML, as one kind of value.
#ifndef PICKET_SANDBOX_LAUNCHER_SETTINGS_DOCUMENT_H_
#define PICKET_SANDBOX_LAUNCHER_SETTINGS_DOCUMENT_H_

#include <string>

#include "base/json.h"
#include "base/status.h"

namespace picket {

// Whether its name ends in .json or .toml, which is how the next two tell the format.
bool IsDocumentName(absl::string_view path);

// Returns an object. JSON may have comments. An error never quotes the text.
absl::StatusOr<Json> ParseDocument(absl::string_view path, absl::string_view text);
std::string PrintDocument(absl::string_view path, const Json& document);

// Makes the changes from `before` to `after` in `own`, and keeps whatever else that has.
void ApplyChanges(const Json& before, const Json& after, Json& own);

// Adds the keys that `document` lacks, and the items that its lists lack.
void AddDefaults(const Json& defaults, Json& document);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SETTINGS_DOCUMENT_H_
