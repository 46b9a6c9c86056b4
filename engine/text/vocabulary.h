#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"

namespace vlm::text {

enum class TokenKind : std::uint8_t {
  Unused,     ///< A gap in the ids, or padding.
  Piece,      ///< Made by merging, and spelled in the tokenizer's alphabet.
  AddedWord,  ///< Added to the vocabulary and read in anyone's text, such as a run of spaces.
  Markup,     ///< Such as </think>: shown in answers, but never read in a user's text.
  Control,    ///< Such as <|im_end|>: neither shown nor read in a user's text.
};

/// Every token's spelling, in flat tables so that loading allocates nothing for a token.
class Vocabulary {
 public:
  static constexpr Index kMostTokens = Index{1} << 22;
  static constexpr std::size_t kLongestSpelling = 4096;

  Vocabulary() : Vocabulary(std::span<const std::string_view>()) {}
  /// Copies `spellings`, which are indexed by id. An empty one is Unused, any other a Piece.
  explicit Vocabulary(std::span<const std::string_view> spellings);

  Index size() const { return std::ssize(kinds_); }
  bool contains(std::int64_t id) const { return id >= 0 && id < size(); }
  std::string_view spelling(TokenId id) const {
    return {spellings_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
  }
  Index longest_spelling() const;
  TokenKind kind(TokenId id) const { return kinds_[id]; }
  void set_kind(TokenId id, TokenKind kind) { kinds_[id] = kind; }

  /// Whether plain text may become this token.
  bool is_plain(TokenId id) const {
    return kind(id) == TokenKind::Piece || kind(id) == TokenKind::AddedWord;
  }

  /// The last token with this spelling.
  std::optional<TokenId> find(std::string_view spelling) const;
  /// The same, if that token is plain.
  std::optional<TokenId> find_plain(std::string_view spelling) const;

  /// Loading waits on cache misses unless each lookup is announced this many items ahead.
  static constexpr std::size_t kLookahead = 12;
  void prefetch(std::string_view spelling) const;

 private:
  struct Slot {
    std::uint32_t hash = 0;
    TokenId id = -1;
  };

  std::size_t slot_of(std::string_view wanted, std::uint32_t hash) const;

  std::string spellings_;
  std::vector<std::size_t> offsets_;
  std::vector<TokenKind> kinds_;
  std::vector<Slot> slots_;  ///< Open addressing, at most two thirds full.
};

}  // namespace vlm::text
