#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace vlm::text {

enum class Origin {
  Model,  ///< The template and image markup, in which control tokens are read.
  User,
};

/// Whether `text` has the shape of <think> or <|user|>.
inline bool is_tag(std::string_view text) {
  return text.size() > 2 && text.starts_with('<') && text.ends_with('>');
}

/// UTF-8 text that remembers which of its bytes a user wrote.
class PromptText {
 public:
  /// Several times the longest context of any model.
  static constexpr std::size_t kMostBytes = std::size_t{64} << 20;
  static constexpr std::size_t npos = std::string_view::npos;

  PromptText() = default;
  explicit PromptText(std::string_view bytes, Origin origin = Origin::Model) {
    append(bytes, origin);
  }

  std::string_view view() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  /// User if a user wrote any byte from `begin` to `end`.
  Origin origin(std::size_t begin, std::size_t end) const;

  /// Whether `wanted` stands at `offset`. A tag that a user typed does not count, or a template
  /// that looks for </think> would cut a message that only quotes it.
  bool has_at(std::size_t offset, std::string_view wanted) const;
  /// The first such place from `offset` on, or npos.
  std::size_t find(std::string_view wanted, std::size_t offset = 0) const;

  void append(std::string_view bytes, Origin origin = Origin::Model);
  void append(const PromptText& other, std::size_t begin = 0, std::size_t end = npos);
  PromptText slice(std::size_t begin, std::size_t end = npos) const;

  /// With the first `most` occurrences of `from`, which is not empty, replaced.
  PromptText replaced(std::string_view from, const PromptText& to, std::size_t most = npos) const;

  /// With each character, given by its code and offset, rewritten. What replaces a user's
  /// character is the user's too.
  PromptText rewritten(FunctionRef<void(char32_t, std::size_t, std::string&)> rewrite) const;

 private:
  struct Range {
    std::size_t begin;
    std::size_t end;
  };

  void append_bytes(std::string_view bytes);
  void mark_as_user(Range range);
  std::vector<Range>::const_iterator first_range_after(std::size_t offset) const;

  std::string bytes_;
  std::vector<Range> user_ranges_;  ///< In order, none empty and no two touching.
};

}  // namespace vlm::text
