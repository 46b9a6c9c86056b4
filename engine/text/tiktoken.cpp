#include "engine/text/tiktoken.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "engine/text/pre_tokenizers.h"
#include "loaders/json_value.h"

namespace vlm::text {
namespace {

[[noreturn]] void fail_damaged() {
  fail(ErrorCode::BadModel, "tiktoken.model is damaged or cut short; download it again");
}

std::string spelling_of(std::string_view base64) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string spelling;
  unsigned bits = 0;
  int count = 0;
  for (const char digit : base64.substr(0, base64.find('='))) {
    const std::size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) fail_damaged();
    bits = bits << 6 | static_cast<unsigned>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    spell_byte(Alphabet::Bytes, static_cast<char>(bits >> count), spelling);
  }
  return spelling;
}

/// Removes and returns what comes before the next white space.
std::string_view take_field(std::string_view& source) {
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\r' || byte == '\n'; };
  const std::string_view field(source.begin(), std::ranges::find_if(source, is_blank));
  source = {std::find_if_not(field.end(), source.end(), is_blank), source.end()};
  return field;
}

}  // namespace

TokenizerDefinition read_tiktoken(std::string_view source, const TokenizerConfig& config) {
  std::deque<std::string> storage;
  std::vector<std::string_view> spellings;
  while (!source.empty()) {
    storage.push_back(spelling_of(take_field(source)));
    const std::string_view number = take_field(source);
    std::int64_t id = 0;
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), id);
    if (error != std::errc() || end != number.data() + number.size()) fail_damaged();
    set_spelling(spellings, id, storage.back());
  }
  // The added tokens follow the file's last, which shows whether it is all there.
  const bool is_whole = config.added_tokens.contains(std::to_string(spellings.size()));
  if (!is_whole || storage.size() != spellings.size()) fail_damaged();

  TokenizerDefinition definition;
  set_vocabulary(std::move(spellings), loaders::Json::array(), config, definition);
  set_pre_tokenizer(kKimiPreTokenizer, definition);
  definition.merges = MergeTable::from_ids(definition.vocabulary);
  return definition;
}

}  // namespace vlm::text
