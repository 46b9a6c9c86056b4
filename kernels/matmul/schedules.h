#pragma once

// The two ways in which multiply() spreads products over the team.

#include <span>

#include "kernels/matmul/matmul.h"
#include "kernels/pieces.h"

namespace vlm::kernels {

void multiply_streamed(Compute& compute, ConstRows input, std::span<const Product> products);
void multiply_by_panels(Compute& compute, ConstRows input, std::span<const Product> products,
                        Arithmetic arithmetic);
Buffer<std::uint32_t> pack_panels(Compute& compute, const WeightMatrix& weights,
                                  Arithmetic arithmetic);

/// The products' outputs, cut into bands of `width` columns.
inline auto bands_of(std::span<const Product> products, Index width) {
  return Pieces(products,
                [=](const Product& product) { return ceil_div(product.output.cols, width); });
}

/// Of some products' weights, gates included.
struct WeightSummary {
  bool any_quantized = false;
  bool any_unquantized = false;
  Index count = 0;
  Index bytes = 0;
};
WeightSummary summarize(std::span<const Product> products);

}  // namespace vlm::kernels
