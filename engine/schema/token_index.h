#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/schema/automaton.h"
#include "engine/text/vocabulary.h"

namespace vlm::text {
class Tokenizer;
}

namespace vlm::engine::schema {

/// Tokens by their bytes, as a trie that is laid out in the order of a walk.
class TokenTrie {
 public:
  struct Entry {
    std::string_view bytes;
    TokenId token;
    std::uint32_t head = 0;  ///< Its first bytes as a number, which settles most comparisons.
  };
  struct Node {
    static constexpr char32_t kNoCharacter = 0xFFFFFF;

    std::uint32_t byte : 8;
    char32_t character : 24;  ///< The one that this byte completes.
    std::int32_t depth;       ///< How many bytes come before it.
    std::int32_t past;        ///< The first node that is not below it.
    std::int32_t first_token;
  };

  TokenTrie() = default;
  explicit TokenTrie(std::vector<Entry> entries);

  /// Calls `enter(node)` for each node whose parent's call returned true, and `reach(token)` for
  /// the tokens that end at a node whose own call did.
  template <class Enter, class Reach>
  void walk(const Enter& enter, const Reach& reach) const {
    for (std::size_t i = 0; i + 1 < nodes_.size();) {
      const Node& node = nodes_[i];
      if (!enter(node)) {
        i = node.past;
        continue;
      }
      ++i;
      for (std::int32_t k = node.first_token; k < nodes_[i].first_token; ++k) reach(tokens_[k]);
    }
  }

 private:
  std::vector<Node> nodes_;  ///< And one that marks the end of `tokens_`.
  std::vector<TokenId> tokens_;
};

/// The tokens that JSON can be written in. Nearly all are prose: whole characters that stand in a
/// string as they are. Within a string one table judges those, and the matcher only the rest.
class TokenIndex {
 public:
  /// For each token of prose, the fewest characters from its start to the string's end.
  using Need = std::uint16_t;
  static constexpr Need kUnfit = UINT16_MAX;
  static constexpr std::size_t kLongestToken = text::Vocabulary::kLongestSpelling;
  static_assert(kLongestToken + kMostPatternStates < kUnfit);

  TokenIndex(const text::Tokenizer& tokenizer, std::span<const TokenId> end_tokens,
             Index vocabulary);

  /// The vocabulary, in whole blocks of logits.
  Index padded_size() const { return std::ssize(free_needs_); }
  /// Empty for a special token.
  std::string_view bytes(TokenId token) const {
    return std::string_view(bytes_).substr(starts_[token], starts_[token + 1] - starts_[token]);
  }
  const TokenTrie& prose() const { return prose_; }
  const TokenTrie& others() const { return others_; }

  void measure_needs(const Automaton& automaton, Automaton::State state,
                     std::span<Need> needs) const;
  /// Those of a string that has no pattern.
  std::span<const Need> free_needs() const { return free_needs_; }

 private:
  std::string bytes_;
  std::vector<std::size_t> starts_;
  TokenTrie prose_;
  TokenTrie others_;
  std::vector<Need> free_needs_;
};

}  // namespace vlm::engine::schema
