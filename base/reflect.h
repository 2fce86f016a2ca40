// Lets generic code visit the fields of a plain struct by name, so that one definition of a message
// or a record serves both its writer and its readers.
#ifndef PICKET_BASE_REFLECT_H_
#define PICKET_BASE_REFLECT_H_

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>
#include <utility>

// Goes last in a struct, and lists all of its fields in the order in which they are written.
// Leaving one out does not compile. A trailing underscore, as in `for_`, is no part of a field's
// name.
#define PICKET_FIELDS(...)                                                              \
  static constexpr auto kFieldNames =                                                   \
      ::picket::SplitFieldNames<::picket::CountFieldNames(#__VA_ARGS__)>(#__VA_ARGS__); \
  template <typename Self>                                                              \
  static void CheckAllFieldsAreListed(const Self& self) {                               \
    [[maybe_unused]] const auto& [__VA_ARGS__] = self;                                  \
  }                                                                                     \
  auto FieldRefs() { return std::tie(__VA_ARGS__); }                                    \
  auto FieldRefs() const { return std::tie(__VA_ARGS__); }

namespace picket {

constexpr size_t CountFieldNames(std::string_view list) {
  return std::count(list.begin(), list.end(), ',') + 1;
}

template <size_t N>
constexpr std::array<std::string_view, N> SplitFieldNames(std::string_view list) {
  std::array<std::string_view, N> names;
  for (std::string_view& name : names) {
    list.remove_prefix(list.find_first_not_of(", "));
    name = list.substr(0, list.find(','));
    list.remove_prefix(name.size());
    if (name.ends_with('_')) name.remove_suffix(1);
  }
  return names;
}

template <typename T>
concept HasFields = requires { T::kFieldNames; };

// Calls `visit(name, field)` for each field, in order. An empty struct has none.
template <typename T, typename Visit>
void ForEachField(T& object, Visit&& visit) {
  if constexpr (!std::is_empty_v<T>) {
    T::CheckAllFieldsAreListed(object);
    const auto fields = object.FieldRefs();
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      (visit(T::kFieldNames[kIndex], std::get<kIndex>(fields)), ...);
    }(std::make_index_sequence<T::kFieldNames.size()>());
  }
}

// Builds one visitor for std::visit out of several lambdas.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace picket

#endif  // PICKET_BASE_REFLECT_H_
