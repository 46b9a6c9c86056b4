#include "engine/text/pre_tokenizers.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace vlm::text {
namespace {

constexpr std::string_view kQwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kO200kPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kKimiPattern =
    R"(\p{Han}+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*)"
    R"([\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+)"
    R"([\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kDeepSeekPattern =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
    R"(| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kHanAndKanaPattern = R"([\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+)";

struct PreTokenizer {
  std::vector<std::string_view> names;
  std::vector<std::string_view> patterns;
  bool nfc = false;
  bool looks_up_whole_words = false;
};

PreTokenizer find_pre_tokenizer(std::string_view name) {
  const std::vector<PreTokenizer> known = {
      {.names = {"qwen2", "deepseek-r1-qwen"}, .patterns = {kQwen2Pattern}, .nfc = true},
      {.names = {"qwen35"}, .patterns = {kQwen35Pattern}, .nfc = true},
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "lfm2", "glm4", "glm5"},
       .patterns = {kLlama3Pattern},
       .looks_up_whole_words = true},
      {.names = {"tekken", "pixtral"}, .patterns = {kTekkenPattern}, .looks_up_whole_words = true},
      {.names = {kKimiPreTokenizer}, .patterns = {kKimiPattern}, .looks_up_whole_words = true},
      {.names = {"deepseek-v3"},
       .patterns = {R"(\p{N}{1,3})", kHanAndKanaPattern, kDeepSeekPattern}},
      {.names = {"minimax-m2"}, .patterns = {kO200kPattern}, .nfc = true},
      {.names = {"smollm"}, .patterns = {kDigitPattern, kGpt2Pattern}},
      {.names = {"gpt-2"}, .patterns = {kGpt2Pattern}},
  };
  for (const PreTokenizer& candidate : known) {
    if (std::ranges::count(candidate.names, name) > 0) return candidate;
  }
  fail(ErrorCode::Unsupported,
       "the pre-tokenizer '{}' is not supported; use the model's Hugging Face folder", name);
}

}  // namespace

void set_pre_tokenizer(std::string_view name, TokenizerDefinition& definition) {
  const PreTokenizer pre = find_pre_tokenizer(name);
  for (const std::string_view pattern : pre.patterns) definition.splitters.emplace_back(pattern);
  definition.normalizer.nfc = pre.nfc;
  definition.looks_up_whole_words = pre.looks_up_whole_words;
}

}  // namespace vlm::text
