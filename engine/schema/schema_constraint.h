#pragma once

#include <array>
#include <memory>
#include <utility>

#include "base/memory.h"
#include "engine/sampling/constraint.h"
#include "engine/schema/matcher.h"
#include "engine/schema/token_index.h"

namespace vlm::engine::schema {

/// Allows the tokens whose bytes a matcher takes.
class SchemaConstraint final : public Constraint {
 public:
  SchemaConstraint(std::shared_ptr<const Grammar> grammar,
                   std::shared_ptr<const TokenIndex> tokens);

  bool allows(TokenId token) override;
  void mask(std::span<float> logits) override;
  void accept(TokenId token) override;
  bool may_end() const override { return matcher_.is_whole(); }
  bool is_finished() override;

 private:
  using Need = TokenIndex::Need;
  /// A pattern dwells in a few states, such as those of a word and of the gap after it.
  static constexpr std::size_t kKeptTables = 4;

  bool push(TokenId token);
  void allow_matching(const TokenTrie& trie);
  void allow_prose(const StringRule& rule, StringRule::Cursor cursor);
  void recheck_repeats();
  const Need* needs(const StringRule& rule, Automaton::State state);

  std::shared_ptr<const Grammar> grammar_;
  std::shared_ptr<const TokenIndex> tokens_;
  Matcher matcher_;
  Buffer<std::uint8_t> is_allowed_;
  Buffer<Need> tables_;
  std::array<std::pair<const Automaton*, Automaton::State>, kKeptTables> table_keys_{};
  std::size_t tables_made_ = 0;
};

}  // namespace vlm::engine::schema
