#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "engine/text/message.h"
#include "engine/text/tools/call_form.h"
#include "engine/text/tools/toolbox.h"

namespace vlm::text {

class Tokenizer;

/// Takes the tool calls out of an answer as it comes. A call that is malformed stays in the text,
/// and one that is cut short is lost. White space next to a call is no part of the answer.
class CallStream {
 public:
  /// `tokenizer` must outlive it. A call's id is `id_stem` and a number, unless it has its own.
  CallStream(const Tokenizer& tokenizer, const CallForm& form, Toolbox toolbox,
             std::string id_stem);

  /// Each appends to `calls`, and returns bytes of the answer that are valid until the next call.
  std::string_view push(TokenId token, std::vector<ToolCall>& calls);
  std::string_view flush(bool is_cut_short, std::vector<ToolCall>& calls);

  bool is_inside() const { return state_ != State::Text; }
  Index call_count() const { return call_count_; }

 private:
  enum class State { Text, Section, Call };

  /// Each returns whether the state has changed.
  bool read_text();
  bool read_section();
  bool read_call(std::vector<ToolCall>& calls);

  void enter(State state, std::size_t used);
  void end_call(std::string_view body, std::string_view closing, std::vector<ToolCall>& calls);
  void show(std::size_t size);

  const Tokenizer* tokenizer_;
  CallForm form_;  ///< In marked text.
  Toolbox toolbox_;
  std::string id_stem_;
  State state_ = State::Text;
  std::string pending_;       ///< Marked text that has gone nowhere yet.
  std::size_t searched_ = 0;  ///< No tag ends in this much of it.
  std::string shown_;
  bool has_text_ = false;
  Index call_count_ = 0;
};

}  // namespace vlm::text
