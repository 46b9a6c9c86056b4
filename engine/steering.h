#pragma once

#include <span>
#include <vector>

#include "engine/demands.h"
#include "engine/text/reply_stream.h"

namespace vlm::engine {

/// Says at each step which tokens keep an answer to its demands. They leave the reasoning free.
class Steering {
 public:
  Steering(Demands demands, std::span<const TokenId> end_tokens);

  /// For the token that follows `reply`. Valid until the next call.
  Restriction restriction(const text::ReplyStream& reply);
  /// Moves past a token of the answer or of a call, which `reply` has taken.
  void accept(TokenId token, const text::ReplyStream& reply);

  /// Whether nothing may follow.
  bool is_done() const { return stage_ == Stage::Done; }

 private:
  enum class Stage { Free, Start, Answer, Heading, Arguments, Ending, Done };

  void allow(std::span<const TokenId> tokens);
  void allow_headings();
  bool starts_call(TokenId token) const;
  void follow_heading(TokenId token);
  void follow_answer(TokenId token, const text::ReplyStream& reply);
  Constraint* arguments() const { return demands_.calls.front().arguments.get(); }

  Demands demands_;  ///< Its scripts dwindle to the one that the model follows.
  std::span<const TokenId> end_tokens_;
  Stage stage_;
  std::size_t written_ = 0;  ///< Of the heading or the ending.
  std::vector<TokenId> allowed_;
};

}  // namespace vlm::engine
