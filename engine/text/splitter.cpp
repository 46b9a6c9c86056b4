#include "engine/text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstdint>
#include <new>
#include <string>
#include <utility>

#include "base/cancellation.h"
#include "base/error.h"
#include "engine/text/prompt_text.h"

namespace vlm::text {
namespace {

/// Real patterns go over a run of blanks a few times; the default would stop them at a few MB.
constexpr std::uint32_t kMatchLimit = 8 * PromptText::kMostBytes;

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// Patterns are written for Oniguruma or for Rust. PCRE2's \s also takes U+180E, its \p{Han} takes
/// the punctuation that Han shares with other scripts, and it cannot intersect classes.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kRespellings = {{
    {R"(\s)", R"(\p{White_Space})"},
    {R"(\S)", R"(\P{White_Space})"},
    {R"(\p{Han})", R"(\p{sc:Han})"},
    {R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]])",
     R"([^\p{sc:Han}\p{Ll}\p{N}\p{P}\p{S}\p{Z}\p{C}])"},
    {R"([\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]])",
     R"([^\p{sc:Han}\p{Lu}\p{Lt}\p{N}\p{P}\p{S}\p{Z}\p{C}])"},
}};

std::string respelled(std::string_view pattern) {
  std::string result;
  while (!pattern.empty()) {
    if (pattern.starts_with("&&[")) {
      fail(ErrorCode::Unsupported,
           "the pattern that splits words intersects classes with &&, which is not supported");
    }
    const std::string_view item = pattern.substr(0, pattern.front() == '\\' ? 2 : 1);
    std::pair change(item, item);
    for (const auto& respelling : kRespellings) {
      if (pattern.starts_with(respelling.first)) change = respelling;
    }
    result += change.second;
    pattern.remove_prefix(change.first.size());
  }
  return result;
}

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

template <class Object>
std::unique_ptr<Object, void (*)(Object*)> own(Object* object, void (*release)(Object*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

}  // namespace

Splitter::Splitter(std::string_view pattern) {
  const std::string source = respelled(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(bytes_of(source), source.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (code == nullptr) {
    fail(ErrorCode::Unsupported, "the pattern that splits words cannot be compiled: {}",
         describe(error));
  }
  code_ = own(code, pcre2_code_free);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where the system forbids it, PCRE2 interprets.
}

void Splitter::split(std::vector<std::string_view>& words) const {
  const auto match = own(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const auto context = own(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_match_limit(context.get(), kMatchLimit);
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());

  std::vector<std::string_view> parts;
  for (const std::string_view word : words) {
    std::size_t done = 0;
    while (done < word.size()) {
      throw_if_cancelled();
      const int status =
          pcre2_match(static_cast<const pcre2_code*>(code_.get()), bytes_of(word), word.size(),
                      done, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), context.get());
      if (status == PCRE2_ERROR_NOMATCH) break;
      if (status < 0) {
        fail(ErrorCode::LimitExceeded, "the tokenizer cannot split this text into words: {}",
             describe(status));
      }
      if (bounds[0] > done) parts.push_back(word.substr(done, bounds[0] - done));
      parts.push_back(word.substr(bounds[0], bounds[1] - bounds[0]));
      done = bounds[1];
    }
    if (done < word.size()) parts.push_back(word.substr(done));
  }
  words = std::move(parts);
}

}  // namespace vlm::text
