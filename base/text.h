// Text for people.
#ifndef PICKET_BASE_TEXT_H_
#define PICKET_BASE_TEXT_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace picket {

bool IsUtf8(absl::string_view bytes);

// Escapes whatever a terminal would act on, so that a workload's text stays text.
std::string Printable(absl::string_view bytes);

// Printable, shortened, and in double quotes.
std::string Quoted(absl::string_view bytes);

// The words as one printable line, each quoted if a shell would need it.
std::string CommandLine(absl::Span<const std::string> words);

// "; did you mean ...?" for a near miss, otherwise the choices if they are few.
std::string Suggest(absl::string_view typed, absl::Span<const absl::string_view> choices);

// Whether any of the shell's patterns matches the whole text.
bool MatchesAny(const std::string& text, std::initializer_list<const char*> patterns);

// "1 rule", "2 rules".
std::string Counted(size_t count, absl::string_view noun);

// "a, b and 3 more".
std::string FirstFew(absl::Span<const std::string> items, size_t most);

// Rows as aligned columns.
std::string Table(const std::vector<std::vector<std::string>>& rows);

// Writes "picket: <line>" to stderr.
void Say(absl::string_view line);

}  // namespace picket

#endif  // PICKET_BASE_TEXT_H_
