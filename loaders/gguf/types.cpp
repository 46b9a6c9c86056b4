#include "loaders/gguf/types.h"

#include <array>
#include <string_view>

#include "loaders/tensor.h"

namespace vlm::loaders {
namespace {

/// By number. The gaps are retired types. Forks give their own meanings to later numbers.
constexpr std::array<std::string_view, 44> kNames{
    "F32",     "F16",   "Q4_0",   "Q4_1",  "",      "",       "Q5_0", "Q5_1",    "Q8_0",
    "Q8_1",    "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",  "Q6_K",   "Q8_K", "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8",   "I16",     "I32",
    "I64",     "F64",   "IQ1_M",  "BF16",  "",      "",       "",     "TQ1_0",   "TQ2_0",
    "",        "",      "",       "MXFP4", "NVFP4", "Q1_0",   "Q2_0", "F8_E4M3"};

}  // namespace

std::optional<kernels::WeightFormat> gguf_weight_format(std::uint32_t id) {
  return id < kNames.size() ? find_weight_format(kNames[id]) : std::nullopt;
}

std::string gguf_type_name(std::uint32_t id) {
  if (id < kNames.size() && !kNames[id].empty()) return std::string(kNames[id]);
  return "number " + std::to_string(id);
}

}  // namespace vlm::loaders
