#include "policy/compile/pattern_tree.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "bpf/matcher/words.h"

namespace picket {

namespace {

using TokenType = GlobToken::Type;

// The segment as a hashed edge, if it is a literal, `literal*` or `*literal` of a size that fits.
std::optional<std::pair<pk_edge_kind, std::string>> AsEdge(const std::vector<GlobToken>& tokens) {
  pk_edge_kind kind = PK_LITERAL;
  std::string text;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].type == TokenType::kByte) {
      text += tokens[i].byte;
    } else if (tokens[i].type == TokenType::kStar && kind == PK_LITERAL &&
               (i == 0 || i + 1 == tokens.size())) {
      kind = i == 0 ? PK_SUFFIX : PK_PREFIX;
    } else {
      return std::nullopt;
    }
  }
  if (text.size() > (kind == PK_LITERAL ? PK_MAX_LITERAL : PK_MAX_AFFIX)) return std::nullopt;
  return std::pair(kind, text);
}

std::string KeyOf(const std::vector<GlobToken>& tokens) {
  std::string key;
  for (const GlobToken& token : tokens) {
    key += {static_cast<char>(token.type), token.byte};
    if (token.type == TokenType::kSet) key += token.set.to_string();
  }
  return key;
}

uint32_t WriteGlob(TableWriter& writer, const std::vector<GlobToken>& tokens) {
  std::vector<uint32_t> words;
  for (const GlobToken& token : tokens) {
    if (token.type == TokenType::kSet) {
      std::array<uint8_t, 32> bits{};
      for (size_t byte = 0; byte < token.set.size(); ++byte)
        bits[byte / 8] |= token.set[byte] ? 1 << (byte % 8) : 0;
      words.push_back(PK_TOKEN_SET + writer.Add(bits));
      words.push_back(PK_TOKEN_CHARACTER_TAIL);
    } else {
      words.push_back(token.type == TokenType::kStar ? uint32_t{PK_TOKEN_STAR}
                                                     : static_cast<uint8_t>(token.byte));
    }
  }
  words.push_back(PK_TOKEN_END);
  return writer.AddList(words).offset;
}

void AddOnce(std::vector<uint32_t>& tests, uint32_t test) {
  if (tests.empty() || tests.back() != test) tests.push_back(test);
}

}  // namespace

uint32_t PatternTree::NewNode(uint32_t parent) {
  nodes_.emplace_back().parent = parent;
  return nodes_.size() - 1;
}

uint32_t PatternTree::Step(uint32_t from, const Segment& segment) {
  const auto fresh = static_cast<uint32_t>(nodes_.size());
  Node& node = nodes_[from];
  uint32_t* link = nullptr;
  if (segment.deep) {
    link = &node.links.deep;
  } else if (segment.tokens.size() == 1 && segment.tokens[0].type == TokenType::kStar) {
    link = &node.links.any;
  } else if (const auto edge = AsEdge(segment.tokens)) {
    const auto& [kind, text] = *edge;
    link = &edges_[{from, kind, text}];
    if (kind == PK_LITERAL) {
      node.links.has_literals = 1;
    } else {
      (kind == PK_PREFIX ? node.links.prefix_lengths : node.links.suffix_lengths) |=
          1ULL << (text.size() - 1);
      (kind == PK_PREFIX ? node.links.first_bytes : node.links.last_bytes) |=
          1ULL << pk_byte_class(kind == PK_PREFIX ? text.front() : text.back());
    }
  } else {
    const auto [glob, added] = node.globs.try_emplace(KeyOf(segment.tokens), segment.tokens, 0);
    general_globs_ += added ? 1 : 0;
    link = &glob->second.second;
  }
  if (*link != 0) return *link;
  *link = fresh;
  nodes_[NewNode(from)].is_deep = segment.deep;
  return fresh;
}

absl::Status PatternTree::Add(pk_root root, const Pattern& pattern, uint32_t test) {
  uint32_t& start = roots_[root][pattern.anchor];
  if (start == 0) start = NewNode(0);
  uint32_t node = start;
  for (const Segment& segment : pattern.segments) node = Step(node, segment);
  AddOnce(nodes_[node].tests, test);
  if (root == PK_ROOT_FILE) unguarded_ends_[test].push_back(node);
  if (general_globs_ <= kMaxGeneralGlobs) return absl::OkStatus();
  return Error("more than the limit of ", kMaxGeneralGlobs,
               " general globs; literals, prefixes (a*) and suffixes (*a) do not count");
}

void PatternTree::MarkAsReadTest(uint32_t test) {
  for (const uint32_t end : std::exchange(unguarded_ends_[test], {})) {
    for (uint32_t node = nodes_[end].is_deep ? end : nodes_[end].parent; node != 0;
         node = nodes_[node].parent) {
      AddOnce(nodes_[node].below, test);
    }
  }
}

void PatternTree::Write(TableWriter& writer, pk_tables& tables) const {
  const uint32_t first = writer.Reserve(bytes());
  const auto offset = [first](uint32_t index) -> uint32_t {
    return index == 0 ? 0 : first + index * sizeof(pk_node);
  };
  for (uint32_t index = 1; index < nodes_.size(); ++index) {
    const Node& node = nodes_[index];
    std::vector<pk_glob> globs;
    globs.reserve(node.globs.size());
    for (const auto& [key, glob] : node.globs)
      globs.push_back({WriteGlob(writer, glob.first), offset(glob.second)});
    pk_node written = node.links;
    written.any = offset(written.any);
    written.deep = offset(written.deep);
    written.globs = writer.AddList(globs);
    written.tests = writer.AddList(node.tests);
    written.below = writer.AddList(node.below);
    writer.Set(offset(index), written);
  }
  for (int root = 0; root < PK_ROOTS; ++root) {
    for (int anchor = 0; anchor < PK_ANCHORS; ++anchor)
      tables.roots[root][anchor] = offset(roots_[root][anchor]);
  }
  WriteEdges(writer, first, tables);
}

void PatternTree::WriteEdges(TableWriter& writer, uint32_t first_node, pk_tables& tables) const {
  const auto offset = [first_node](uint32_t index) -> uint32_t {
    return first_node + index * sizeof(pk_node);
  };
  std::vector<pk_edge> edges;
  for (const auto& [key, to] : edges_) {
    const auto& [from, kind, text] = key;
    const auto size = static_cast<uint32_t>(text.size());
    const std::string padded = text + std::string(8, '\0');
    edges.push_back({offset(from) + kind,
                     pk_hash(reinterpret_cast<const uint8_t*>(padded.data()), size),
                     writer.AddBytes(text.data(), size), size, offset(to)});
  }
  // Grown until no bucket is longer than the kernel will search, or the tables are too large.
  std::vector<std::vector<pk_edge>> buckets;
  const auto too_long = [](const std::vector<pk_edge>& bucket) {
    return bucket.size() > PK_MAX_PROBES;
  };
  size_t count = std::bit_ceil(edges.size() + 1);
  do {
    buckets.assign(count, {});
    for (const pk_edge& edge : edges)
      buckets[pk_bucket(edge.from, edge.hash) & (count - 1)].push_back(edge);
    count *= 2;
  } while (buckets.size() * sizeof(pk_list) < PK_MAX_TABLE_BYTES &&
           std::any_of(buckets.begin(), buckets.end(), too_long));
  std::vector<pk_list> lists;
  lists.reserve(buckets.size());
  for (const std::vector<pk_edge>& bucket : buckets) lists.push_back(writer.AddList(bucket));
  tables.buckets = writer.AddList(lists).offset;
  tables.bucket_mask = lists.size() - 1;
}

}  // namespace picket
