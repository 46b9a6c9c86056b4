#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"

namespace vlm::text {

class Tokenizer;

/// Where the longest end of `text` that begins `wanted` starts.
std::size_t start_of_partial_match(std::string_view text, std::string_view wanted);

/// Turns an answer's tokens into text as they come. What it returns is whole UTF-8 characters, is
/// valid until the next call, and holds no control token and no part of a stop string that matched.
class OutputStream {
 public:
  /// `tokenizer` must outlive the stream. Refuses a stop string that is empty or not UTF-8.
  explicit OutputStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings = {});

  /// The text that `token` completes, which may be none. An id past the vocabulary has no text.
  std::string_view push(TokenId token);
  /// The same for tokens' bytes.
  std::string_view push_bytes(std::string_view bytes);

  /// The text still held back, at the end of the answer.
  std::string_view flush();

  /// Whether a stop string has matched. Nothing is returned after that.
  bool stopped() const { return stopped_; }

  /// Whether the tokens so far hold nothing but white space.
  bool is_blank() const { return is_blank_; }
  /// Drops further white space while is_blank(), before any stop string can match it.
  void skip_leading_space() { skips_space_ = true; }
  /// For a tokenizer that drops the space before a text's first word.
  void keep_first_space() { at_start_ = false; }

 private:
  std::string_view take_new_bytes();
  std::string_view release(bool at_end);

  const Tokenizer* tokenizer_;
  std::vector<std::string> stop_strings_;
  std::string undecoded_;  ///< The start of a character.
  std::string held_;       ///< Text that may be the start of a stop string.
  std::string released_;
  bool at_start_ = true;
  bool is_blank_ = true;
  bool skips_space_ = false;
  bool stopped_ = false;
};

}  // namespace vlm::text
