#include "engine/text/merges.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <string>

#include "base/cancellation.h"
#include "base/error.h"
#include "engine/text/unicode.h"

namespace vlm::text {
namespace {

/// A word may be megabytes long.
constexpr int kPollEvery = 256;

}  // namespace

MergeRule parse_merge_rule(std::string_view rule) {
  const std::size_t space = rule.find(' ', 1);
  if (space == std::string_view::npos) {
    fail(ErrorCode::BadModel, "a merge rule does not name two tokens");
  }
  return {rule.substr(0, space), rule.substr(space + 1)};
}

MergeTable::MergeTable(std::span<const Merge> merges)
    : slots_(std::bit_ceil(merges.size() * 3 / 2 + 1)) {
  for (std::size_t index = 0; index < merges.size(); ++index) {
    const Merge& ahead = merges[std::min(index + Vocabulary::kLookahead, merges.size() - 1)];
    __builtin_prefetch(&slots_[first_slot_of(ahead.left, ahead.right)]);
    slots_[slot_of(merges[index].left, merges[index].right)] = merges[index];
  }
}

MergeTable MergeTable::from_rules(const Vocabulary& vocabulary, std::span<const MergeRule> rules) {
  std::vector<Merge> merges;
  merges.reserve(rules.size());
  std::string spelling;
  for (std::uint32_t rank = 0; rank < rules.size(); ++rank) {
    const MergeRule& ahead = rules[std::min(rank + Vocabulary::kLookahead, rules.size() - 1)];
    vocabulary.prefetch(ahead.first);
    vocabulary.prefetch(ahead.second);
    vocabulary.prefetch(spelling.assign(ahead.first).append(ahead.second));

    const MergeRule& rule = rules[rank];
    const auto left = vocabulary.find(rule.first);
    const auto right = vocabulary.find(rule.second);
    const auto joined = vocabulary.find(spelling.assign(rule.first).append(rule.second));
    if (!left || !right || !joined) {
      fail(ErrorCode::BadModel, "merge rule {} names a token that the vocabulary lacks", rank);
    }
    if (vocabulary.is_plain(*joined)) merges.push_back({*left, *right, *joined, rank});
  }
  return MergeTable(merges);
}

MergeTable MergeTable::from_scores(const Vocabulary& vocabulary, std::span<const double> scores) {
  if (std::ssize(scores) != vocabulary.size() ||
      std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) {
    fail(ErrorCode::BadModel, "the vocabulary does not have a score for each token");
  }
  std::vector<double> best_first(scores.begin(), scores.end());
  std::ranges::sort(best_first, std::greater());
  // A file converted from tokenizer.json gives all tokens one score; ids follow training's order.
  if (scores.empty() || best_first.front() == best_first.back()) return from_ids(vocabulary);
  return from_ranks(vocabulary, [&](TokenId id) {
    return std::ranges::lower_bound(best_first, scores[id], std::greater()) - best_first.begin();
  });
}

MergeTable MergeTable::from_ids(const Vocabulary& vocabulary) {
  return from_ranks(vocabulary, [](TokenId id) { return Index{id}; });
}

MergeTable MergeTable::from_ranks(const Vocabulary& vocabulary,
                                  FunctionRef<Index(TokenId)> rank_of) {
  std::vector<Merge> merges;
  for (TokenId joined = 0; joined < vocabulary.size(); ++joined) {
    if (vocabulary.kind(joined) != TokenKind::Piece) continue;
    const auto rank = static_cast<std::uint32_t>(rank_of(joined));
    const std::string_view spelling = vocabulary.spelling(joined);
    for (std::size_t cut = 1; cut < spelling.size(); ++cut) {
      if (is_continuation(spelling[cut])) continue;
      const auto left = vocabulary.find(spelling.substr(0, cut));
      const auto right = left ? vocabulary.find(spelling.substr(cut)) : std::nullopt;
      if (left && right) merges.push_back({*left, *right, joined, rank});
    }
  }
  return MergeTable(merges);
}

const MergeTable::Merge* MergeTable::find(TokenId left, TokenId right) const {
  const Merge& merge = slots_[slot_of(left, right)];
  return merge.joined < 0 ? nullptr : &merge;
}

std::size_t MergeTable::first_slot_of(TokenId left, TokenId right) const {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const auto pair = static_cast<std::uint64_t>(left * Vocabulary::kMostTokens + right);
  return (pair * kGoldenRatio >> 32) & (slots_.size() - 1);
}

std::size_t MergeTable::slot_of(TokenId left, TokenId right) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t index = first_slot_of(left, right);; index = (index + 1) & mask) {
    const Merge& merge = slots_[index];
    if (merge.joined < 0 || (merge.left == left && merge.right == right)) return index;
  }
}

void Merger::push(TokenId token) {
  const auto position = static_cast<std::int32_t>(symbols_.size());
  if (position % kPollEvery == kPollEvery - 1) throw_if_cancelled();
  symbols_.push_back({token, position - 1, position + 1, nullptr});
  consider(position - 1);
}

void Merger::finish(std::vector<TokenId>& tokens) {
  while (!queue_.empty()) {
    if (queue_.size() % kPollEvery == 0) throw_if_cancelled();
    std::ranges::pop_heap(queue_, std::greater());
    const auto rank = static_cast<std::uint32_t>(queue_.back() >> 32);
    const auto position = static_cast<std::int32_t>(queue_.back());
    queue_.pop_back();

    Symbol& left = symbols_[position];
    if (left.merge == nullptr || left.merge->rank != rank) continue;
    Symbol& right = symbols_[left.next];
    left.token = left.merge->joined;
    left.next = right.next;
    right.merge = nullptr;
    if (left.next < std::ssize(symbols_)) symbols_[left.next].previous = position;
    consider(left.previous);
    consider(position);
  }
  for (std::int32_t at = 0; at < std::ssize(symbols_); at = symbols_[at].next) {
    tokens.push_back(symbols_[at].token);
  }
  symbols_.clear();
}

void Merger::consider(std::int32_t position) {
  if (position < 0) return;
  Symbol& symbol = symbols_[position];
  const bool last = symbol.next == std::ssize(symbols_);
  symbol.merge = last ? nullptr : table_->find(symbol.token, symbols_[symbol.next].token);
  if (symbol.merge == nullptr) return;
  queue_.push_back(std::uint64_t{symbol.merge->rank} << 32 | static_cast<std::uint32_t>(position));
  std::ranges::push_heap(queue_, std::greater());
}

}  // namespace vlm::text
