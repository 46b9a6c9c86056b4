// Lets the Python tests drive the matcher. It reads [{"schema": text, "walks": count, "documents":
// [text]}], and answers each with {"written": [text], "accepted": [flag]} or {"error": message}.

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>

#include "engine/schema/compiler.h"
#include "engine/schema/matcher.h"

namespace {

using namespace vlm::engine::schema;
using Json = nlohmann::json;

/// Nothing if the walk grows too long. The further it is, the more it leans toward closing.
std::optional<std::string> write_at_random(const Grammar& grammar, std::mt19937& random) {
  constexpr std::size_t kLongestWalk = 2000;
  constexpr std::string_view kClosers = "\"]}@.";
  constexpr std::string_view kCommon = "\"\"[]{},,:: \n\\udD-..e001259abtfn";
  Matcher matcher(grammar);
  std::string text;
  const auto take = [&](char byte) {
    if (!matcher.push(byte)) return false;
    matcher.commit();
    text += byte;
    return true;
  };
  const auto take_one_of = [&](std::string_view bytes) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      if (take(bytes[random() % bytes.size()])) return true;
    }
    return false;
  };
  const auto take_any = [&] {
    const unsigned first = random();
    const unsigned stride = random() | 1;
    for (unsigned i = 0; i < 256; ++i) {
      if (take(static_cast<char>(first + i * stride))) return true;
    }
    return false;
  };
  while (text.size() < kLongestWalk) {
    if (matcher.is_whole() && random() % 4 == 0) return text;
    if (random() % 300 < text.size() && random() % 4 != 0 && take_one_of(kClosers)) continue;
    if ((random() % 3 != 0 && take_one_of(kCommon)) || take_any()) continue;
    if (matcher.is_whole()) return text;
    throw std::runtime_error("a dead end after " + text);
  }
  return std::nullopt;
}

bool accepts(const Grammar& grammar, const std::string& text) {
  Matcher matcher(grammar);
  return std::ranges::all_of(text, [&](char byte) { return matcher.push(byte); }) &&
         matcher.is_whole();
}

Json answer(const Json& request, std::mt19937& random) {
  const Grammar grammar = compile(request.at("schema").get<std::string>());
  Json written = Json::array();
  for (int walk = 0; walk < request.at("walks"); ++walk) {
    if (const auto text = write_at_random(grammar, random)) written.push_back(*text);
  }
  Json accepted = Json::array();
  for (const Json& document : request.at("documents"))
    accepted.push_back(accepts(grammar, document));
  return {{"written", written}, {"accepted", accepted}};
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  std::mt19937 random(1);
  Json answers = Json::array();
  for (const Json& request : Json::parse(std::cin)) {
    try {
      answers.push_back(answer(request, random));
    } catch (const std::runtime_error& error) {
      answers.push_back({{"error", error.what()}});
    }
  }
  std::cout << answers;  // Which throws if a walk wrote anything but UTF-8.
}
