#include "loaders/quantized/skip_list.h"

#include <fnmatch.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <memory>
#include <new>

#include "base/error.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

/// As Python's re.match.
bool matches_from_start(std::string_view pattern, std::string_view text) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(units_of(pattern), pattern.size(), PCRE2_ANCHORED, &error, &offset, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const int result =
      code ? pcre2_match(code.get(), units_of(text), text.size(), 0, 0, match.get(), nullptr)
           : PCRE2_ERROR_NULL;
  if (result < PCRE2_ERROR_NOMATCH) {
    fail(ErrorCode::BadModel,
         "the list of unquantized modules has {}, which is not a usable regular expression",
         quote(pattern));
  }
  return result >= 0;
}

bool entry_matches(const std::string& entry, Matching matching, std::string_view module) {
  constexpr std::string_view kRegexMark = "re:";
  switch (matching) {
    case Matching::Name: break;
    case Matching::Transformers:
      return module.ends_with(entry) ||
             matches_from_start("(?:" + entry + R"()(?:(?<=\.)|(?=\.|$)))", module);
    case Matching::Substring: return module.find(entry) != std::string_view::npos;
    case Matching::NameOrMarkedRegex:
      if (!entry.starts_with(kRegexMark)) break;
      return matches_from_start(entry.substr(kRegexMark.size()), module);
    case Matching::Regex: return matches_from_start(entry, module);
    case Matching::Wildcard: return fnmatch(entry.c_str(), std::string(module).c_str(), 0) == 0;
  }
  return module == entry;
}

}  // namespace

bool SkipList::matches(std::string_view module) const {
  return std::ranges::any_of(
      entries, [&](const std::string& entry) { return entry_matches(entry, matching, module); });
}

}  // namespace vlm::loaders
