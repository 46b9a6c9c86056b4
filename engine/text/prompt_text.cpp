#include "engine/text/prompt_text.h"

#include <algorithm>

#include "base/cancellation.h"
#include "base/error.h"
#include "engine/text/unicode.h"

namespace vlm::text {

Origin PromptText::origin(std::size_t begin, std::size_t end) const {
  const auto range = first_range_after(begin);
  return range != user_ranges_.end() && range->begin < end ? Origin::User : Origin::Model;
}

bool PromptText::has_at(std::size_t offset, std::string_view wanted) const {
  return view().substr(offset).starts_with(wanted) &&
         (!is_tag(wanted) || origin(offset, offset + wanted.size()) == Origin::Model);
}

std::size_t PromptText::find(std::string_view wanted, std::size_t offset) const {
  while ((offset = bytes_.find(wanted, offset)) != npos && !has_at(offset, wanted)) ++offset;
  return offset;
}

void PromptText::append(std::string_view bytes, Origin origin) {
  append_bytes(bytes);
  if (origin == Origin::User) mark_as_user({size() - bytes.size(), size()});
}

void PromptText::append(const PromptText& other, std::size_t begin, std::size_t end) {
  end = std::min(end, other.size());
  if (begin >= end) return;
  const std::size_t start = size();
  append_bytes(other.view().substr(begin, end - begin));
  for (auto range = other.first_range_after(begin);
       range != other.user_ranges_.end() && range->begin < end; ++range) {
    mark_as_user(
        {start + std::max(range->begin, begin) - begin, start + std::min(range->end, end) - begin});
  }
}

PromptText PromptText::slice(std::size_t begin, std::size_t end) const {
  PromptText part;
  part.append(*this, begin, end);
  return part;
}

PromptText PromptText::replaced(std::string_view from, const PromptText& to,
                                std::size_t most) const {
  PromptText result;
  std::size_t done = 0;
  for (std::size_t found = 0; most > 0 && (found = find(from, done)) != npos; --most) {
    result.append(*this, done, found);
    result.append(to);
    done = found + from.size();
  }
  result.append(*this, done);
  return result;
}

PromptText PromptText::rewritten(
    FunctionRef<void(char32_t, std::size_t, std::string&)> rewrite) const {
  PromptText result;
  std::string replacement;
  Character next;
  for (std::size_t at = 0; (next = first_character(view().substr(at))).size > 0; at += next.size) {
    replacement.clear();
    rewrite(next.code, at, replacement);
    result.append(replacement, origin(at, at + next.size));
  }
  return result;
}

void PromptText::append_bytes(std::string_view bytes) {
  throw_if_cancelled();  // Whatever renders or rewrites a prompt comes through here.
  if (bytes.size() > kMostBytes - size()) {
    fail(ErrorCode::LimitExceeded, "the prompt is longer than {} MiB; shorten it",
         kMostBytes >> 20);
  }
  bytes_ += bytes;
}

void PromptText::mark_as_user(Range range) {
  if (range.begin == range.end) return;
  if (!user_ranges_.empty() && user_ranges_.back().end == range.begin) {
    user_ranges_.back().end = range.end;
  } else {
    user_ranges_.push_back(range);
  }
}

std::vector<PromptText::Range>::const_iterator PromptText::first_range_after(
    std::size_t offset) const {
  return std::ranges::upper_bound(user_ranges_, offset, {}, &Range::end);
}

}  // namespace vlm::text
