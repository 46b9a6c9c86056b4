#include "engine/schema/schema_constraint.h"

#include <algorithm>
#include <cassert>

#include "engine/sampling/logit_blocks.h"

namespace vlm::engine::schema {
namespace {

// The compiler vectorizes these, since their length is fixed and their arrays are apart.

void allow_block(const TokenIndex::Need* __restrict needs, TokenIndex::Need room,
                 std::uint8_t* __restrict is_allowed) {
  for (Index i = 0; i < kLogitBlock; ++i) is_allowed[i] |= needs[i] <= room ? 1 : 0;
}

void mask_block(const std::uint8_t* __restrict is_allowed, float* __restrict logits) {
  for (Index i = 0; i < kLogitBlock; ++i) {
    const float logit = logits[i];
    logits[i] = is_allowed[i] != 0 ? logit : kForbidden;
  }
}

}  // namespace

SchemaConstraint::SchemaConstraint(std::shared_ptr<const Grammar> grammar,
                                   std::shared_ptr<const TokenIndex> tokens)
    : grammar_(std::move(grammar)),
      tokens_(std::move(tokens)),
      matcher_(*grammar_),
      is_allowed_(tokens_->padded_size()),
      tables_(grammar_->has_patterns ? Index{kKeptTables} * tokens_->padded_size() : 0) {}

bool SchemaConstraint::allows(TokenId token) {
  const bool fits = push(token);
  matcher_.keep_trials(0);
  return fits;
}

void SchemaConstraint::mask(std::span<float> logits) {
  std::uint8_t* const is_allowed = is_allowed_.data();
  std::fill_n(is_allowed, tokens_->padded_size(), 0);
  allow_matching(tokens_->others());
  const Frame* previous = nullptr;
  for (const Frame& reading : matcher_.readings()) {
    if (reading.phase != Phase::InText) continue;
    const StringRule& rule = *reading.shape->as<StringRule>();
    // The branches of a union often share a field.
    const bool is_known = previous != nullptr && previous->start == reading.start &&
                          *previous->shape->as<StringRule>() == rule;
    if (!is_known) allow_prose(rule, reading.cursor);
    previous = &reading;
  }
  if (matcher_.push_outside_text()) allow_matching(tokens_->prose());
  matcher_.keep_trials(0);
  if (matcher_.may_repeat_after("")) recheck_repeats();

  Index done = 0;
  for (; done + kLogitBlock <= std::ssize(logits); done += kLogitBlock) {
    mask_block(is_allowed + done, &logits[done]);
  }
  for (; done < std::ssize(logits); ++done) {
    if (is_allowed[done] == 0) logits[done] = kForbidden;
  }
}

void SchemaConstraint::accept(TokenId token) {
  [[maybe_unused]] const bool fits = push(token);
  assert(fits);
  matcher_.commit();
}

bool SchemaConstraint::is_finished() {
  // Only a number can go on once it is whole.
  const auto can_follow = [&](char byte) { return matcher_.push(byte); };
  const bool is_over =
      may_end() && std::ranges::none_of(std::string_view("0123456789.e"), can_follow);
  matcher_.keep_trials(0);
  return is_over;
}

bool SchemaConstraint::push(TokenId token) {
  const std::string_view bytes = tokens_->bytes(token);
  return !bytes.empty() &&
         std::ranges::all_of(bytes, [&](char byte) { return matcher_.push(byte); });
}

void SchemaConstraint::allow_matching(const TokenTrie& trie) {
  const Index earlier = matcher_.trials();
  trie.walk(
      [&](const TokenTrie::Node& node) {
        matcher_.keep_trials(earlier + node.depth);
        return matcher_.push(static_cast<char>(node.byte));
      },
      [&](TokenId token) { is_allowed_.data()[token] = 1; });
  matcher_.keep_trials(earlier);
}

void SchemaConstraint::allow_prose(const StringRule& rule, StringRule::Cursor cursor) {
  const Need* const table = needs(rule, cursor.state);
  const auto room = static_cast<Need>(std::min(rule.most - cursor.length, TokenIndex::kUnfit - 1));
  for (Index first = 0; first < tokens_->padded_size(); first += kLogitBlock) {
    allow_block(table + first, room, is_allowed_.data() + first);
  }
}

/// The tables know nothing of earlier items and keys, so the few tokens that follow one are tried.
void SchemaConstraint::recheck_repeats() {
  std::array<char, TokenIndex::kLongestToken> path;
  tokens_->prose().walk(
      [&](const TokenTrie::Node& node) {
        path[node.depth] = static_cast<char>(node.byte);
        return matcher_.may_repeat_after({path.data(), path.data() + node.depth + 1});
      },
      [&](TokenId token) { is_allowed_.data()[token] = allows(token) ? 1 : 0; });
}

const SchemaConstraint::Need* SchemaConstraint::needs(const StringRule& rule,
                                                      Automaton::State state) {
  if (rule.is_free()) return tokens_->free_needs().data();
  const std::pair key{rule.automaton.get(), state};
  const std::size_t kept = std::ranges::find(table_keys_, key) - table_keys_.begin();
  const std::size_t slot = kept < kKeptTables ? kept : tables_made_++ % kKeptTables;
  const std::size_t size = tokens_->padded_size();
  const std::span<Need> table(tables_.data() + slot * size, size);
  if (slot != kept) tokens_->measure_needs(*rule.automaton, state, table);
  table_keys_[slot] = key;
  return table.data();
}

}  // namespace vlm::engine::schema
