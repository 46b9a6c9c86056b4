#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace vlm::cli::serve {

/// A value in a request's JSON, which knows its own path. Reading it as what it is not refuses the
/// request with a message that names it. Null counts as absent.
class Field {
 public:
  /// The body, which must be an object.
  static Field parse(std::string_view body);

  explicit operator bool() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  /// Whether it has the value that `json` spells.
  bool equals(std::string_view json) const;
  const std::string& path() const { return path_; }

  /// A member, which from now on counts as read.
  Field operator[](std::string_view key);
  /// Those that are neither null nor read.
  std::vector<std::pair<std::string, Field>> other_members() const;
  std::vector<Field> items() const;

  /// Moves the text out, since it may be megabytes of an image.
  std::string take_text() const;
  /// Text with no zero byte, which the library takes as a C string.
  std::string c_string() const;
  std::string one_of(std::initializer_list<std::string_view> names) const;
  bool flag() const;
  std::int32_t integer(std::int32_t least, std::int32_t most = INT32_MAX) const;
  /// Any integer, signed or not.
  std::uint64_t bits() const;
  float real(float least, float most) const;
  std::string json() const;

  /// "PATH PREDICATE"
  [[noreturn]] void refuse(std::string_view predicate) const;

 private:
  using Value = std::shared_ptr<nlohmann::ordered_json>;

  Field(Value value, std::string path) : value_(std::move(value)), path_(std::move(path)) {}
  Field member(std::string_view key, nlohmann::ordered_json* value) const;
  void expect(bool holds, std::string_view kind) const;
  [[noreturn]] void refuse_as_not(std::string_view kind) const;

  Value value_;  ///< Keeps the whole body alive. It points to nothing if the field is absent.
  std::string path_;
  std::vector<std::string> read_;
};

}  // namespace vlm::cli::serve
