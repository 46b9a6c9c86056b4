#include "loaders/tensor.h"

namespace vlm::loaders {

std::optional<kernels::WeightFormat> find_weight_format(std::string_view name) {
  for (std::size_t index = 0; index < kernels::kWeightFormats.size(); ++index) {
    if (kernels::kWeightFormats[index].name == name)
      return static_cast<kernels::WeightFormat>(index);
  }
  return std::nullopt;
}

std::optional<Index> tensor_bytes(kernels::WeightFormat format, std::span<const Index> shape) {
  constexpr Index kMostWeights = Index{1} << 56;
  Index weights = 1;
  for (const Index length : shape) {
    if (length < 0 || __builtin_mul_overflow(weights, length, &weights) || weights > kMostWeights) {
      return std::nullopt;
    }
  }
  return kernels::stored_bytes(format, weights);
}

}  // namespace vlm::loaders
