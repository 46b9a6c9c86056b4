#include "engine/text/added_tokens.h"

#include "base/cancellation.h"
#include "engine/text/unicode.h"

namespace vlm::text {
namespace {

constexpr std::size_t kPollEvery = 4096;

std::size_t edge(std::size_t parent, char byte) {
  return parent << 8 | static_cast<unsigned char>(byte);
}

}  // namespace

void AddedTokenMatcher::add(std::string_view spelling, const AddedToken& token,
                            bool read_in_user_text) {
  if (spelling.empty()) return;
  first_bytes_.set(static_cast<unsigned char>(spelling.front()));
  std::size_t node = 0;
  for (const char byte : spelling) {
    const auto [child, is_new] = children_.try_emplace(edge(node, byte), nodes_.size());
    if (is_new) nodes_.emplace_back();
    node = child->second;
  }
  nodes_[node] = {token, read_in_user_text};
}

void AddedTokenMatcher::scan(const PromptText& text, std::vector<TokenId>& tokens,
                             FunctionRef<void(const PromptText&, bool)> on_gap) const {
  const std::string_view bytes = text.view();
  std::size_t done = 0;
  const auto finish_gap = [&](std::size_t end) {
    if (end > done) on_gap(text.slice(done, end), done == 0);
  };
  for (std::size_t at = 0; at < bytes.size();) {
    const auto match = longest_at(text, at);
    if (match || at % kPollEvery == 0) throw_if_cancelled();
    if (!match) {
      ++at;
      continue;
    }
    if (match->token.takes_space_before) {
      at -= trailing_size(bytes.substr(done, at - done), is_white_space);
    }
    finish_gap(at);
    tokens.push_back(match->token.id);
    at = match->end;
    if (match->token.takes_space_after) at += leading_size(bytes.substr(at), is_white_space);
    done = at;
  }
  finish_gap(bytes.size());
}

std::optional<AddedTokenMatcher::Match> AddedTokenMatcher::longest_at(const PromptText& text,
                                                                      std::size_t begin) const {
  const std::string_view bytes = text.view();
  if (!first_bytes_[static_cast<unsigned char>(bytes[begin])]) return std::nullopt;
  std::optional<Match> longest;
  for (std::size_t end = begin, index = 0; end < bytes.size();) {
    const auto child = children_.find(edge(index, bytes[end++]));
    if (child == children_.end()) break;
    index = child->second;
    const Node& node = nodes_[index];
    if (node.token && (node.read_in_user_text || text.origin(begin, end) == Origin::Model)) {
      longest = {*node.token, end};
    }
  }
  return longest;
}

}  // namespace vlm::text
