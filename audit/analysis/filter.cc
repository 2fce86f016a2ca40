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
  const auto texts = subjects();
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return std::ranges::any_of(texts, [&](absl::string_view text) {
      return !text.empty() &&
             (text == pattern || fnmatch(pattern.c_str(), std::string(text).c_str(), flags) == 0);
    });
  });
}

// Each path, and its last component.
std::vector<std::string> WithFileNames(const TextList& paths) {
  std::vector<std::string> texts(paths.begin(), paths.end());
  for (const absl::string_view path : paths) texts.push_back(path.empty() ? "" : NameOf(path));
  return texts;
}

}  // namespace

bool RecordFilter::Matches(const Record& record) const {
  const auto of_process = [&record] {
    const ProcessFields& process = record.process();
    std::vector<std::string> names =
        WithFileNames({process.program, process.invoked_as, process.id});
    if (process.pid) names.push_back(absl::StrCat(*process.pid));
    return names;
  };
  const auto of_host = [&record] {
    if (const auto* call = record.As<ToolRecord>()) return TextList{call->host};
    if (const auto* turn = record.As<ModelRecord>()) return TextList{turn->host};
    const NetworkFields* network = record.network();
    return network == nullptr ? TextList() : TextList{network->host, network->ip};
  };
  const auto of_path = [&record] {
    if (const auto* file = record.As<FileRecord>())
      return WithFileNames({file->path, file->target});
    if (const auto* missing = record.As<MissingRecord>()) return WithFileNames(missing->paths);
    return WithFileNames(record.network() == nullptr ? TextList()
                                                     : TextList{record.network()->path});
  };
  if (only_violations && !record.judgement().is_violation() && !record.Is<GapRecord>())
    return false;
  if (absl::Time time;
      (since != absl::InfinitePast() || until != absl::InfiniteFuture()) &&
      (!absl::ParseTime(absl::RFC3339_full, record.header().time, &time, nullptr) || time < since ||
       time > until))
    return false;
  return MeetsAny(types, [&] { return TextList{record.header().type}; }) &&
         MeetsAny(verdicts, [&] { return TextList{record.judgement().verdict}; }) &&
         MeetsAny(rules, [&] { return record.judgement().rules; }) &&
         MeetsAny(processes, of_process) && MeetsAny(hosts, of_host, FNM_CASEFOLD) &&
         MeetsAny(paths, of_path, FNM_LEADING_DIR);
}

}  // namespace picket
