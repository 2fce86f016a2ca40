// Like std::ranges::stable_sort, which in libstdc++ 12 uses a function that is deprecated.
#ifndef PICKET_BASE_STABLE_SORT_H_
#define PICKET_BASE_STABLE_SORT_H_

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace picket {

template <typename Range, typename Less, typename Key>
void StableSort(Range&& items, Less less, Key key) {
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t one, size_t other) {
    const auto& [first, second] = std::minmax(one, other);
    const bool is_reversed = less(std::invoke(key, items[second]), std::invoke(key, items[first]));
    return one != other && (one == first) != is_reversed;
  });
  std::vector<std::ranges::range_value_t<Range>> sorted;
  sorted.reserve(order.size());
  for (const size_t index : order) sorted.push_back(std::move(items[index]));
  std::ranges::move(sorted, items.begin());
}

}  // namespace picket

#endif  // PICKET_BASE_STABLE_SORT_H_
