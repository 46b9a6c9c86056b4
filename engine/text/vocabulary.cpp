#include "engine/text/vocabulary.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "base/error.h"

namespace vlm::text {
namespace {

std::uint32_t hash_of(std::string_view spelling) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(spelling));
}

}  // namespace

Vocabulary::Vocabulary(std::span<const std::string_view> spellings) {
  if (std::ssize(spellings) > kMostTokens) {
    fail(ErrorCode::LimitExceeded, "the vocabulary has {} tokens; the limit is {}",
         spellings.size(), kMostTokens);
  }
  offsets_.reserve(spellings.size() + 1);
  offsets_.push_back(0);
  for (const std::string_view spelling : spellings) {
    if (spelling.size() > kLongestSpelling) {
      fail(ErrorCode::LimitExceeded, "token {} is {} bytes long; the limit is {}", size(),
           spelling.size(), kLongestSpelling);
    }
    offsets_.push_back(offsets_.back() + spelling.size());
    kinds_.push_back(spelling.empty() ? TokenKind::Unused : TokenKind::Piece);
  }

  spellings_.reserve(offsets_.back());
  slots_.resize(std::bit_ceil(spellings.size() * 3 / 2 + 1));
  for (TokenId id = 0; id < size(); ++id) {
    if (id + kLookahead < spellings.size()) prefetch(spellings[id + kLookahead]);
    if (spellings[id].empty()) continue;
    spellings_ += spellings[id];
    const std::uint32_t hash = hash_of(spellings[id]);
    slots_[slot_of(spellings[id], hash)] = {hash, id};
  }
}

Index Vocabulary::longest_spelling() const {
  Index longest = 0;
  for (TokenId id = 0; id < size(); ++id) longest = std::max(longest, std::ssize(spelling(id)));
  return longest;
}

std::optional<TokenId> Vocabulary::find(std::string_view spelling) const {
  const TokenId id = slots_[slot_of(spelling, hash_of(spelling))].id;
  return id < 0 ? std::nullopt : std::optional(id);
}

std::optional<TokenId> Vocabulary::find_plain(std::string_view spelling) const {
  const auto id = find(spelling);
  return id && is_plain(*id) ? id : std::nullopt;
}

void Vocabulary::prefetch(std::string_view spelling) const {
  __builtin_prefetch(&slots_[hash_of(spelling) & (slots_.size() - 1)]);
}

std::size_t Vocabulary::slot_of(std::string_view wanted, std::uint32_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t index = hash & mask;; index = (index + 1) & mask) {
    const Slot slot = slots_[index];
    if (slot.id < 0 || (slot.hash == hash && spelling(slot.id) == wanted)) return index;
  }
}

}  // namespace vlm::text
