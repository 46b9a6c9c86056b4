#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace vlm::text {

/// Walks the megabytes of tokenizer.json's vocabulary and merges without copying them, which is
/// several times faster than a JSON library. Everything else is cut out for the library to parse.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view json) : json_(json) {}

  /// Each callback must read one value.
  void read_object(FunctionRef<void(std::string_view key)> on_member);
  void read_array(FunctionRef<void()> on_item);
  /// Valid as long as the cursor and its text.
  std::string_view read_string();
  std::int64_t read_integer();
  /// The source of the next value, which is checked only for where it ends.
  std::string_view read_source();

  /// The first character of the next value.
  char peek();

 private:
  bool accept(char expected);
  void expect(char expected);
  /// Moves past a string, and returns whether it has escapes.
  bool skip_string();
  [[noreturn]] void reject() const;

  std::string_view json_;
  std::size_t at_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace vlm::text
