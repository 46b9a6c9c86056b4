#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace vlm::loaders {

/// Walks megabytes of JSON, such as a vocabulary or a list of tensors, without copying them, which
/// is several times faster than a JSON library. Anything else can be cut out for the library.
class JsonCursor {
 public:
  /// `file` names the text in errors, and must outlive the cursor.
  JsonCursor(std::string_view json, std::string_view file) : json_(json), file_(file) {}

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
  std::string_view file_;
  std::size_t at_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace vlm::loaders
