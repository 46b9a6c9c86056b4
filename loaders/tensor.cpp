#include "loaders/tensor.h"

#include <functional>
#include <numeric>

namespace vlm::loaders {

std::string Tensor::type_name() const {
  return assembly ? assembly->type_name() : std::string(kernels::info(format).name);
}

Index Tensor::stored_bytes() const {
  return assembly ? assembly->stored_bytes() : std::ssize(bytes);
}

kernels::WeightMatrix Tensor::matrix() const {
  if (assembly) return assembly->matrix(0);
  const bool has_rows = shape.size() > 1;
  const Index cols =
      std::accumulate(shape.begin() + (has_rows ? 1 : 0), shape.end(), Index{1}, std::multiplies());
  return {format, bytes.data(), has_rows ? shape.front() : 1, cols, /*mapped=*/true};
}

kernels::WeightMatrix Tensor::matrix(Index index) const {
  if (assembly) return assembly->matrix(index);
  const kernels::WeightMatrix all{format, bytes.data(), shape[0] * shape[1], shape[2],
                                  /*mapped=*/true};
  return all.slice_rows(index * shape[1], shape[1]);
}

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
