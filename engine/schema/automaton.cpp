#include "engine/schema/automaton.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace vlm::engine::schema {
namespace {

using Kind = Pattern::Kind;

constexpr char32_t kFirstSurrogate = 0xD800;
constexpr char32_t kPastSurrogates = 0xE000;

/// The subset construction, with look-ahead. A language is a set of paths, and a path is a node of
/// Thompson's automaton with conditions: other languages that the rest of the string must, or must
/// not, be in. Each character moves the conditions along with the path.
class Languages {
 public:
  using Id = int;
  static constexpr Id kNothing = 0;
  static constexpr Id kEverything = 1;
  static constexpr Id kEmptyString = 2;

  explicit Languages(Effort& effort) : effort_(effort) {
    intern({});
    intern({Path{kAnyRest}});
    intern({Path{kNoRest}});
  }

  Id matching_all(std::span<const Pattern> patterns) {
    Path path{kAnyRest};
    for (const Pattern& pattern : patterns) {
      int entry = build(pattern, kAnyRest);
      if (!is_anchored(pattern)) entry = skip_to(entry);
      if (!require(path, close({Path{entry}}, /*at_start=*/true), true)) return kNothing;
    }
    return intern({path});
  }

  /// What may follow `code` in the strings of `language` that begin with it.
  Id after(Id language, char32_t code) {
    if (language == kEmptyString) return kNothing;
    if (language <= kEverything) return language;
    if (const auto known = steps_.find({language, code}); known != steps_.end()) {
      return known->second;
    }
    std::vector<Path> moved;
    for (const Path& path : *paths_[language]) {
      if (!reads(nodes_[path.node], code)) continue;
      Path next{nodes_[path.node].next};
      const auto survives = [&](const Condition& condition) {
        return require(next, after(condition.first, code), condition.second);
      };
      if (std::ranges::all_of(path.conditions, survives)) moved.push_back(std::move(next));
    }
    return steps_[{language, code}] = close(std::move(moved), /*at_start=*/false);
  }

  bool has_empty_string(Id language) const { return has_empty_string_[language]; }

  std::vector<char32_t> band_starts() const {
    std::set<char32_t> starts{0, kFirstSurrogate, kPastSurrogates, kLastCharacter + 1};
    for (const Pattern* character : characters_) {
      for (const auto& [first, last] : character->ranges) starts.insert({first, last + 1});
    }
    return {starts.begin(), starts.end()};
  }

 private:
  struct Node {
    enum Role { Read, ReadAny, Stop, Fork, Assert } role;
    int next = 0;
    int other = 0;  ///< A Fork's second way, or what a look-ahead looks for.
    const Pattern* pattern = nullptr;
  };
  static constexpr int kAnyRest = 0;
  static constexpr int kNoRest = 1;

  using Condition = std::pair<Id, bool>;  ///< A language, and whether the rest must be in it.
  struct Path {
    int node;
    std::set<Condition> conditions;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in `<=> 0`.
    auto operator<=>(const Path&) const = default;
  };
  using Paths = std::set<Path>;

  static bool is_anchored(const Pattern& pattern) {
    if (pattern.kind == Kind::Choice) return std::ranges::all_of(pattern.parts, is_anchored);
    if (pattern.kind != Kind::Sequence) return pattern.kind == Kind::Start;
    return !pattern.parts.empty() && is_anchored(pattern.parts[0]);
  }

  /// Returns false if the path can no longer match.
  static bool require(Path& path, Id language, bool is_wanted) {
    if (language <= kEverything) return (language == kEverything) == is_wanted;
    path.conditions.emplace(language, is_wanted);
    return true;
  }

  bool reads(const Node& node, char32_t code) {
    effort_.spend(node.role == Node::Read ? 1 + std::ssize(node.pattern->ranges) / 8 : 1);
    if (node.role != Node::Read) return node.role == Node::ReadAny;
    return std::ranges::any_of(node.pattern->ranges, [&](CharacterRange range) {
      return range.first <= code && code <= range.last;
    });
  }

  int add(Node node) {
    nodes_.push_back(node);
    return static_cast<int>(nodes_.size()) - 1;
  }

  int skip_to(int entry) {
    const int fork = add({Node::Fork, entry});
    const int skip = add({Node::ReadAny, fork});
    nodes_[fork].other = skip;
    return fork;
  }

  /// Adds the nodes that match `pattern` and lead to `next`, and returns the first.
  int build(const Pattern& pattern, int next) {
    effort_.spend(2);
    const std::vector<Pattern>& parts = pattern.parts;
    int entry = next;
    switch (pattern.kind) {
      case Kind::Character:
        characters_.insert(&pattern);
        return add({Node::Read, next, 0, &pattern});
      case Kind::Sequence:
        for (std::size_t left = parts.size(); left > 0; --left)
          entry = build(parts[left - 1], entry);
        return entry;
      case Kind::Choice:
        entry = build(parts[0], next);
        for (const Pattern& part : std::span(parts).subspan(1)) {
          entry = add({Node::Fork, entry, build(part, next)});
        }
        return entry;
      case Kind::Repeat: return build_repeat(pattern, next);
      default:
        return add({Node::Assert, next, parts.empty() ? 0 : build(parts[0], kAnyRest), &pattern});
    }
  }

  int build_repeat(const Pattern& repeat, int next) {
    const Pattern& part = repeat.parts[0];
    int entry = next;
    if (repeat.most == kUnbounded) {
      entry = add({Node::Fork, next});
      const int body = build(part, entry);
      nodes_[entry].other = body;
    } else {
      for (int i = repeat.least; i < repeat.most; ++i) {
        entry = add({Node::Fork, next, build(part, entry)});
      }
    }
    for (int i = 0; i < repeat.least; ++i) entry = build(part, entry);
    return entry;
  }

  bool passes(const Node& assertion, Path& path, bool at_start) {
    const Kind kind = assertion.pattern->kind;
    if (kind == Kind::Start) return at_start;
    if (kind == Kind::End) return require(path, kEmptyString, true);
    return require(path, close({Path{assertion.other}}, at_start), kind == Kind::Ahead);
  }

  /// Follows each path as far as it goes without reading.
  Id close(std::vector<Path> open, bool at_start) {
    Paths visited;
    while (!open.empty()) {
      Path path = std::move(open.back());
      open.pop_back();
      effort_.spend(4 + 2 * std::ssize(path.conditions));
      if (path.node == kAnyRest && path.conditions.empty()) return kEverything;
      if (!visited.insert(path).second) continue;
      const Node& node = nodes_[path.node];
      path.node = node.next;
      if (node.role == Node::Fork) open.push_back({node.other, path.conditions});
      if (node.role == Node::Fork || (node.role == Node::Assert && passes(node, path, at_start))) {
        open.push_back(std::move(path));
      }
    }
    std::erase_if(visited, [&](const Path& path) { return nodes_[path.node].role >= Node::Fork; });
    return intern(std::move(visited));
  }

  Id intern(Paths paths) {
    const auto [entry, is_new] = ids_.emplace(std::move(paths), static_cast<Id>(paths_.size()));
    if (!is_new) return entry->second;
    const auto is_met = [&](Condition c) { return has_empty_string(c.first) == c.second; };
    has_empty_string_.push_back(std::ranges::any_of(entry->first, [&](const Path& path) {
      return path.node <= kNoRest && std::ranges::all_of(path.conditions, is_met);
    }));
    paths_.push_back(&entry->first);
    return entry->second;
  }

  Effort& effort_;
  std::vector<Node> nodes_{{Node::ReadAny, kAnyRest}, {Node::Stop}};
  std::set<const Pattern*> characters_;
  std::map<Paths, Id> ids_;
  std::vector<const Paths*> paths_;
  std::vector<bool> has_empty_string_;
  std::map<std::pair<Id, char32_t>, Id> steps_;
};

}  // namespace

Automaton::Automaton(std::span<const Pattern> patterns, Effort& effort) {
  Languages languages(effort);
  std::vector<Languages::Id> language_of{Languages::kNothing, languages.matching_all(patterns)};
  std::map<Languages::Id, State> states{{language_of[kDead], kDead}, {language_of[kStart], kStart}};
  band_starts_ = languages.band_starts();
  for (char32_t code = 0; code < ascii_bands_.size(); ++code)
    ascii_bands_[code] = search_band(code);

  for (std::size_t state = 0; state < language_of.size(); ++state) {
    if (std::ssize(language_of) > kMostPatternStates) {
      fail(ErrorCode::Unsupported, "takes over {} states to enforce", kMostPatternStates);
    }
    effort.spend(bands());
    distances_.push_back(languages.has_empty_string(language_of[state]) ? 0 : kNever);
    for (const char32_t code : std::span(band_starts_).first(bands())) {
      const bool is_surrogate = code >= kFirstSurrogate && code < kPastSurrogates;
      const Languages::Id rest =
          is_surrogate ? Languages::kNothing : languages.after(language_of[state], code);
      const auto [entry, is_new] = states.emplace(rest, static_cast<State>(language_of.size()));
      if (is_new) language_of.push_back(rest);
      next_.push_back(entry->second);
    }
  }
  measure_distances();
}

const std::shared_ptr<const Automaton>& Automaton::any() {
  static const auto automaton = [] {
    Effort effort;
    return std::make_shared<const Automaton>(std::span<const Pattern>(), effort);
  }();
  return automaton;
}

Index Automaton::search_band(char32_t code) const {
  return std::ranges::upper_bound(band_starts_, code) - band_starts_.begin() - 1;
}

/// Breadth first, backward from the accepting states.
void Automaton::measure_distances() {
  std::vector<std::vector<State>> sources(distances_.size());
  std::vector<State> reached;
  for (Index state = 0; state < std::ssize(distances_); ++state) {
    const auto source = static_cast<State>(state);
    if (distances_[state] == 0) reached.push_back(source);
    for (Index band = 0; band < bands(); ++band) sources[next(source, band)].push_back(source);
  }
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const State source : sources[reached[i]]) {
      if (distances_[source] != kNever) continue;
      distances_[source] = distances_[reached[i]] + 1;
      reached.push_back(source);
    }
  }
}

}  // namespace vlm::engine::schema
