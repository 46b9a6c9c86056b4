#include "engine/text/normalizer.h"

#include <algorithm>

#include "base/cancellation.h"
#include "engine/text/alphabet.h"
#include "engine/text/unicode.h"

namespace vlm::text {
namespace {

/// An ASCII character never combines with what precedes it, so only the runs of other characters
/// need work, each with the character before it.
PromptText composed(const PromptText& text) {
  const std::string_view bytes = text.view();
  PromptText result;
  std::size_t done = 0;
  for (std::size_t end = 0; end < bytes.size(); ++end) {
    if (is_ascii(bytes[end])) continue;
    throw_if_cancelled();
    const std::size_t begin = end > 0 ? end - 1 : 0;
    while (end < bytes.size() && !is_ascii(bytes[end])) ++end;
    const std::string_view run = bytes.substr(begin, end - begin);
    const std::string normal = to_nfc(run);
    if (normal == run) continue;

    const auto kept =
        static_cast<std::size_t>(std::ranges::mismatch(run, normal).in1 - run.begin());
    result.append(text, done, begin + kept);
    result.append(std::string_view(normal).substr(kept), text.origin(begin + kept, end));
    done = end;
  }
  result.append(text, done);
  return result;
}

}  // namespace

PromptText Normalizer::operator()(PromptText text) const {
  if (nfc) text = composed(text);
  if (!prefix.empty()) {
    PromptText prefixed(prefix);
    prefixed.append(text);
    text = std::move(prefixed);
  }
  if (marks_spaces) text = text.replaced(" ", PromptText(kSpaceMarker));
  return text;
}

}  // namespace vlm::text
