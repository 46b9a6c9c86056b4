#include "engine/schema/token_index.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/sampling/logit_blocks.h"
#include "engine/text/tokenizer.h"
#include "engine/text/unicode.h"

namespace vlm::engine::schema {
namespace {

bool is_prose(std::string_view bytes) {
  const auto needs_escape = [](unsigned char byte) {
    return byte < ' ' || byte == '"' || byte == '\\';
  };
  return std::ranges::none_of(bytes, needs_escape) && text::is_utf8(bytes);
}

}  // namespace

TokenTrie::TokenTrie(std::vector<Entry> entries) {
  std::size_t most_nodes = 1;
  for (auto& [bytes, token, head] : entries) {
    most_nodes += bytes.size();
    for (std::size_t i = 0; i < sizeof head; ++i) {
      head = head << 8 | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    }
  }
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.head != b.head ? a.head < b.head : a.bytes < b.bytes;
  });
  nodes_.reserve(most_nodes);
  tokens_.reserve(entries.size());
  std::vector<std::size_t> path;
  const auto leave_to = [&](std::size_t depth) {
    for (; path.size() > depth; path.pop_back()) {
      nodes_[path.back()].past = static_cast<std::int32_t>(nodes_.size());
    }
  };
  std::string_view previous;
  for (const auto& [bytes, token, head] : entries) {
    leave_to(std::ranges::mismatch(previous, bytes).in1 - previous.begin());
    for (std::size_t depth = path.size(); depth < bytes.size(); ++depth) {
      std::size_t lead = depth;
      while (lead > 0 && text::is_continuation(bytes[lead])) --lead;
      const text::Character last = text::first_character(bytes.substr(lead, depth + 1 - lead));
      path.push_back(nodes_.size());
      nodes_.push_back(
          {static_cast<unsigned char>(bytes[depth]), last.size > 0 ? last.code : Node::kNoCharacter,
           static_cast<std::int32_t>(depth), 0, static_cast<std::int32_t>(tokens_.size())});
    }
    tokens_.push_back(token);
    previous = bytes;
  }
  leave_to(0);
  nodes_.push_back({.first_token = static_cast<std::int32_t>(tokens_.size())});
}

TokenIndex::TokenIndex(const text::Tokenizer& tokenizer, std::span<const TokenId> end_tokens,
                       Index vocabulary)
    : starts_{0}, free_needs_(round_up(vocabulary, kLogitBlock)) {
  for (TokenId token = 0; token < vocabulary; ++token) {
    const bool is_plain = token < tokenizer.size() && tokenizer.is_plain(token);
    if (is_plain && std::ranges::count(end_tokens, token) == 0)
      tokenizer.append_bytes(token, bytes_);
    starts_.push_back(bytes_.size());
  }
  std::vector<TokenTrie::Entry> prose;
  std::vector<TokenTrie::Entry> others;
  for (TokenId token = 0; token < vocabulary; ++token) {
    const std::string_view text = bytes(token);
    if (!text.empty()) (is_prose(text) ? prose : others).push_back({text, token});
  }
  prose_ = TokenTrie(std::move(prose));
  others_ = TokenTrie(std::move(others));
  measure_needs(*Automaton::any(), Automaton::kStart, free_needs_);
}

void TokenIndex::measure_needs(const Automaton& automaton, Automaton::State state,
                               std::span<Need> needs) const {
  struct Place {
    Automaton::State state;
    Need length;
  };
  std::array<Place, kLongestToken + 1> places;  // By depth.
  places[0] = {state, 0};
  Place place{};
  std::ranges::fill(needs, kUnfit);
  prose_.walk(
      [&](const TokenTrie::Node& node) {
        place = places[node.depth];
        if (node.character != TokenTrie::Node::kNoCharacter) {
          place.state = automaton.next(place.state, automaton.band_of(node.character));
          ++place.length;
        }
        places[node.depth + 1] = place;
        return automaton.distance(place.state) != Automaton::kNever;
      },
      [&](TokenId token) { needs[token] = place.length + automaton.distance(place.state); });
}

}  // namespace vlm::engine::schema
