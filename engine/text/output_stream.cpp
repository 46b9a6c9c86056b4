#include "engine/text/output_stream.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/text/tokenizer.h"
#include "engine/text/unicode.h"

namespace vlm::text {

std::size_t start_of_partial_match(std::string_view text, std::string_view wanted) {
  std::size_t start = text.size() - std::min(text.size(), wanted.size());
  while (!wanted.starts_with(text.substr(start))) ++start;
  return start;
}

OutputStream::OutputStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings)
    : tokenizer_(&tokenizer), stop_strings_(std::move(stop_strings)) {
  for (const std::string& stop : stop_strings_) {
    if (stop.empty()) fail(ErrorCode::InvalidArgument, "a stop string is empty; remove it");
    require_utf8(stop, "a stop string");
  }
}

std::string_view OutputStream::push(TokenId token) {
  if (stopped_) return {};
  tokenizer_->append_bytes(token, undecoded_);
  return take_new_bytes();
}

std::string_view OutputStream::push_bytes(std::string_view bytes) {
  if (stopped_) return {};
  undecoded_ += bytes;
  return take_new_bytes();
}

std::string_view OutputStream::take_new_bytes() {
  if (at_start_ && !undecoded_.empty()) {
    if (tokenizer_->decoding_drops_first_space() && undecoded_[0] == ' ') undecoded_.erase(0, 1);
    at_start_ = false;
  }
  if (is_blank_) {
    const std::size_t first = undecoded_.find_first_not_of(" \t\r\n");
    is_blank_ = first == std::string::npos;
    if (skips_space_) undecoded_.erase(0, first);
  }
  return release(false);
}

std::string_view OutputStream::flush() { return stopped_ ? std::string_view() : release(true); }

std::string_view OutputStream::release(bool at_end) {
  undecoded_.erase(0, decode_utf8(undecoded_, at_end, held_));

  std::size_t match = std::string::npos;
  std::size_t safe = held_.size();
  for (const std::string& stop : stop_strings_) {
    match = std::min(match, held_.find(stop));
    if (!at_end) safe = std::min(safe, start_of_partial_match(held_, stop));
  }
  stopped_ = match != std::string::npos;
  released_.assign(held_, 0, stopped_ ? match : safe);
  held_.erase(0, released_.size());
  return released_;
}

}  // namespace vlm::text
