#pragma once

#include <bitset>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "base/integers.h"
#include "engine/text/prompt_text.h"

namespace vlm::text {

/// A token that is found whole, before text is split into words.
struct AddedToken {
  TokenId id = 0;
  bool normalized = false;  ///< Looked for after the text is normalized, not before.
  bool takes_space_before = false;
  bool takes_space_after = false;
};

/// Finds added tokens in text: the leftmost, and of those the longest.
class AddedTokenMatcher {
 public:
  void add(std::string_view spelling, const AddedToken& token, bool read_in_user_text);

  /// Appends the tokens found to `tokens`. In between, calls `on_gap` with each stretch of other
  /// text and whether it starts `text`.
  void scan(const PromptText& text, std::vector<TokenId>& tokens,
            FunctionRef<void(const PromptText&, bool)> on_gap) const;

 private:
  struct Node {
    std::optional<AddedToken> token;
    bool read_in_user_text = false;
  };
  struct Match {
    AddedToken token;
    std::size_t end;
  };

  std::optional<Match> longest_at(const PromptText& text, std::size_t begin) const;

  std::bitset<256> first_bytes_;
  std::vector<Node> nodes_{1};                             ///< A trie, whose root comes first.
  std::unordered_map<std::size_t, std::size_t> children_;  ///< By parent and byte.
};

}  // namespace vlm::text
