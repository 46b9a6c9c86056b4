#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "base/integers.h"
#include "engine/text/vocabulary.h"

namespace vlm::text {

/// The spellings of two tokens that merge.
using MergeRule = std::pair<std::string_view, std::string_view>;

/// Reads the form "left right".
MergeRule parse_merge_rule(std::string_view rule);

/// Which neighbouring tokens join, and how early. No merge makes a control or markup token.
class MergeTable {
 public:
  struct Merge {
    TokenId left = -1;
    TokenId right = -1;
    TokenId joined = -1;
    std::uint32_t rank = 0;  ///< The lowest goes first; among equals, the leftmost.
  };

  explicit MergeTable(std::span<const Merge> merges);
  MergeTable() : slots_(1) {}
  /// Earlier rules go first.
  static MergeTable from_rules(const Vocabulary& vocabulary, std::span<const MergeRule> rules);
  /// SentencePiece's way: any two tokens that spell a third join, the highest score first.
  static MergeTable from_scores(const Vocabulary& vocabulary, std::span<const double> scores);
  /// tiktoken's way: the same, the lowest id first.
  static MergeTable from_ids(const Vocabulary& vocabulary);

  const Merge* find(TokenId left, TokenId right) const;

 private:
  static MergeTable from_ranks(const Vocabulary& vocabulary, FunctionRef<Index(TokenId)> rank_of);
  std::size_t first_slot_of(TokenId left, TokenId right) const;
  std::size_t slot_of(TokenId left, TokenId right) const;

  std::vector<Merge> slots_;  ///< Open addressing, at most two thirds full.
};

/// Merges the tokens of one word after another, in n log n time, reusing its memory.
class Merger {
 public:
  explicit Merger(const MergeTable& table) : table_(&table) {}

  /// Adds a token to the end of the word.
  void push(TokenId token);
  /// Merges the word, appends the result to `tokens` and starts a new word.
  void finish(std::vector<TokenId>& tokens);

 private:
  struct Symbol {
    TokenId token;
    std::int32_t previous;
    std::int32_t next;
    const MergeTable::Merge* merge;  ///< With the next symbol, if any.
  };

  void consider(std::int32_t position);

  const MergeTable* table_;
  std::vector<Symbol> symbols_;
  std::vector<std::uint64_t> queue_;  ///< A heap of rank, then position. Entries may be stale.
};

}  // namespace vlm::text
