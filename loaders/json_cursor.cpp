#include "loaders/json_cursor.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace vlm::loaders {

void JsonCursor::read_object(FunctionRef<void(std::string_view)> on_member) {
  expect('{');
  if (accept('}')) return;
  do {
    const std::string_view key = read_string();
    expect(':');
    on_member(key);
  } while (accept(','));
  expect('}');
}

void JsonCursor::read_array(FunctionRef<void()> on_item) {
  expect('[');
  if (accept(']')) return;
  do {
    on_item();
  } while (accept(','));
  expect(']');
}

std::string_view JsonCursor::read_string() {
  peek();
  const std::size_t start = at_;
  const bool has_escapes = skip_string();
  const std::string_view quoted = json_.substr(start, at_ - start);
  if (!has_escapes) return quoted.substr(1, quoted.size() - 2);
  const auto unescaped = nlohmann::json::parse(quoted, nullptr, /*allow_exceptions=*/false);
  if (!unescaped.is_string()) reject();
  return unescaped_.emplace_back(unescaped.get<std::string>());
}

std::int64_t JsonCursor::read_integer() {
  peek();
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(&json_[at_], json_.data() + json_.size(), value);
  if (error != std::errc()) reject();
  at_ = end - json_.data();
  return value;
}

std::string_view JsonCursor::read_source() {
  const std::size_t start = at_;
  for (std::size_t depth = 0;;) {
    const char next = peek();
    const bool closes = next == '}' || next == ']';
    if (depth == 0 && (closes || next == ',')) return json_.substr(start, at_ - start);
    if (next == '"') {
      skip_string();
      continue;
    }
    if (next == '{' || next == '[') ++depth;
    if (closes) --depth;
    ++at_;
  }
}

char JsonCursor::peek() {
  for (; at_ < json_.size(); ++at_) {
    const char next = json_[at_];
    if (next != ' ' && next != '\n' && next != '\r' && next != '\t') return next;
  }
  reject();
}

bool JsonCursor::accept(char expected) {
  if (peek() != expected) return false;
  ++at_;
  return true;
}

void JsonCursor::expect(char expected) {
  if (!accept(expected)) reject();
}

bool JsonCursor::skip_string() {
  expect('"');
  bool has_escapes = false;
  while (at_ < json_.size()) {
    const char next = json_[at_++];
    if (next == '"') return has_escapes;
    if (next == '\\') {
      has_escapes = true;
      ++at_;
    }
  }
  reject();
}

void JsonCursor::reject() const {
  fail(ErrorCode::BadModel, "{}: the JSON is {} at byte {}; download it again", file_,
       at_ < json_.size() ? "damaged" : "cut short", at_);
}

}  // namespace vlm::loaders
