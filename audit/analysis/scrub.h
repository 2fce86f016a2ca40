// Takes credentials out of a copy of settings or of a record, with any keys that a policy names.
#ifndef PICKET_AUDIT_ANALYSIS_SCRUB_H_
#define PICKET_AUDIT_ANALYSIS_SCRUB_H_

#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/json.h"

namespace picket {

// What stands where a credential was, in the middle of a text.
inline constexpr const char* kLeftOut = "LEFT-OUT-BY-PICKET";

// Whether a file with this name holds a login or a key, whatever its content.
bool IsCredentialFileName(const std::string& name);

// Replaces each of `secrets`, and whatever has the form of a credential. Returns whether any did.
bool ScrubText(std::span<const std::string> secrets, std::string& text);

// The same for each text in a document, and also removes the keys that hold credentials or that
// `without` names. Returns the dotted names of what it changed, but none for the pattern "*".
std::vector<std::string> ScrubDocument(std::span<const std::string> secrets,
                                       std::span<const std::string> without, Json& document);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_SCRUB_H_
