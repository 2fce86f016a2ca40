#include "audit/analysis/filter.h"

#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/files.h"

namespace picket {

namespace {

template <typename Subjects>
bool MeetsAny(const std::vector<std::string>& patterns, Subjects subjects, int flags = 0) {
  if (patterns.empty()) return true;
  const std::vector<std::string> texts = subjects();
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return std::ranges::any_of(texts, [&](const std::string& text) {
      return !text.empty() &&
             (text == pattern || fnmatch(pattern.c_str(), text.c_str(), flags) == 0);
    });
  });
}

}  // namespace

bool RecordFilter::Admits(const Record& record) const {
  const auto fields = [&record](std::initializer_list<const char*> names) {
    std::vector<std::string> texts;
    for (const char* name : names) texts.emplace_back(record.Text(name));
    return texts;
  };
  const auto with_names = [](std::vector<std::string> texts) {
    for (size_t i = 0, count = texts.size(); i < count; ++i)
      texts.push_back(texts[i].empty() ? "" : NameOf(texts[i]));
    return texts;
  };
  const auto of_process = [&] {
    std::vector<std::string> names =
        with_names(fields({"/process/program", "/process/invoked_as", "/process/id"}));
    if (const auto pid = record.Number("/process/pid")) names.push_back(absl::StrCat(*pid));
    return names;
  };
  if (const absl::string_view verdict = only_violations ? record.Text("/verdict") : "any";
      (verdict.empty() || verdict == "allow") && record.Text("/type") != "gap")
    return false;
  if (absl::Time time;
      (since != absl::InfinitePast() || until != absl::InfiniteFuture()) &&
      (!absl::ParseTime(absl::RFC3339_full, record.Text("/time"), &time, nullptr) || time < since ||
       time > until))
    return false;
  return MeetsAny(types, [&] { return fields({"/type"}); }) &&
         MeetsAny(verdicts, [&] { return fields({"/verdict"}); }) &&
         MeetsAny(rules, [&] { return record.Texts("/rules"); }) &&
         MeetsAny(processes, of_process) &&
         MeetsAny(
             hosts,
             [&] {
               return record.Text("/type") == "start" ? std::vector<std::string>()
                                                      : fields({"/host", "/ip"});
             },
             FNM_CASEFOLD) &&
         MeetsAny(paths, [&] { return with_names(fields({"/path", "/target"})); }, FNM_LEADING_DIR);
}

}  // namespace picket
