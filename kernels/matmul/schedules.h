#pragma once

// The two ways in which multiply() spreads products over the team.

#include <span>

#include "kernels/matmul/matmul.h"
#include "kernels/pieces.h"

namespace vlm::kernels {

/// What some products ask for, gates included.
struct Demand {
  bool any_quantized = false;
  bool any_unquantized = false;
  bool any_floats = false;  ///< How few rows meet the weights: as floats, or as int8 codes.
  bool any_codes = false;
  Index most_rows = 0;  ///< Of any one product.
  Index multiply_adds = 0;
  Index weight_bytes = 0;
};

void multiply_streamed(Compute& compute, const ProductInput& input,
                       std::span<const Product> products, const Demand& demand);
void multiply_by_panels(Compute& compute, const ProductInput& input,
                        std::span<const Product> products, const Demand& demand,
                        Arithmetic arithmetic);
Buffer<std::uint32_t> pack_panels(Compute& compute, const WeightMatrix& weights,
                                  Arithmetic arithmetic);

/// The products' outputs, cut into bands of `width` columns.
inline auto bands_of(std::span<const Product> products, Index width) {
  return Pieces(products,
                [=](const Product& product) { return ceil_div(product.output.cols, width); });
}

}  // namespace vlm::kernels
