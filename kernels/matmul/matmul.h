#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "kernels/formats/regroup.h"
#include "kernels/matmul/kernels.h"

namespace vlm::kernels {

/// The weights and bias of y = W x + b.
class Linear {
 public:
  /// Reads the weights where they are stored, so they must outlive it. `bias` may be empty.
  Linear(const WeightMatrix& weights, std::vector<float> bias);

  /// Packs a copy of the weights once, for a layer that always sees many rows. The copy suits only
  /// this `compute`'s ISA. In exact precision the arithmetic is f32, whatever is asked.
  Linear(Compute& compute, const WeightMatrix& weights, std::vector<float> bias,
         Arithmetic arithmetic);

  /// Readies the weights for reading, the first time that it is called: maps their pages, and
  /// regroups them if need be.
  void prepare(Compute& compute) const;

  Index outputs() const { return weights_.rows; }
  const WeightMatrix& weights() const { return weights_; }
  /// The order in which a regrouped copy of the weights wants its inputs. Empty if there is none.
  std::span<const std::int32_t> order() const {
    return regrouped_ ? std::span(regrouped_->order) : std::span<const std::int32_t>{};
  }
  const WeightMatrix& weights(bool regrouped) const {
    return regrouped ? regrouped_->matrix : weights_;
  }
  /// The bias from output `first` on, or null.
  const float* bias(Index first) const { return bias_.empty() ? nullptr : &bias_[first]; }
  std::optional<Arithmetic> packed_for() const { return packed_for_; }
  const std::uint32_t* panels() const { return panels_.data(); }

 private:
  WeightMatrix weights_;
  std::vector<float> bias_;
  std::optional<Arithmetic> packed_for_;
  Buffer<std::uint32_t> panels_;
  mutable std::unique_ptr<Regrouped> regrouped_;
  mutable bool prepared_ = false;
};

/// The rows that products read: all of `source`, or those that `picks` names, in its order.
class ProductInput {
 public:
  ProductInput(ConstRows source) : source_(source), rows_(source.rows) {}
  ProductInput(Rows source) : ProductInput(ConstRows(source)) {}
  ProductInput(ConstRows source, std::span<const Index> picks)
      : source_(source), picks_(picks.data()), rows_(std::ssize(picks)) {}

  Index rows() const { return rows_; }
  Index cols() const { return source_.cols; }
  const float* row(Index row) const { return source_.row(picks_ != nullptr ? picks_[row] : row); }

  /// The same rows with their columns in an order, unless it is empty.
  ProductInput in_order(std::span<const std::int32_t> order) const {
    ProductInput input = *this;
    input.order_ = order;
    return input;
  }
  bool is_reordered() const { return !order_.empty(); }

  /// `count` values of a row from `col`, in that order. If there is one, they are gathered in
  /// `spare`.
  const float* read(Index row, Index col, Index count, float* spare) const;

 private:
  ConstRows source_;
  const Index* picks_ = nullptr;
  Index rows_;
  std::span<const std::int32_t> order_;
};

/// output = activation(linear(input)), gated by gate(input) if there is a gate.
struct Product {
  const Linear& linear;
  Rows output;
  Activation activation = Activation::None;
  const Linear* gate = nullptr;
  bool accumulate = false;  ///< Adds to the output instead of replacing it.
  Gating gating;
  /// Reads as many rows of the input as the output has, from this one. Experts and heads take
  /// their own rows this way, and still share one parallel loop.
  Index first_row = 0;
  /// Unpacks quantized weights to bf16, not int8: for a small matrix whose errors carry far.
  bool sensitive = false;

  /// For `rows` rows from `row` and at most `cols` columns from `col`.
  Epilogue epilogue(Index row, Index rows, Index col, Index cols, const float* gate_sums) const;
};

/// Computes products that share an input, which is prepared once for neighbours of one arithmetic.
/// A row's result depends on neither the other rows nor the other products.
///
/// | Weights     | Few rows                        | Many rows     | Exact precision |
/// |-------------|---------------------------------|---------------|-----------------|
/// | Quantized   | int8, a scale for each 32 values | rotated int8  | f32             |
/// | Unquantized | f32                             | bf16          | f32             |
///
/// FP8 weights take few rows in f32. The precision is exact if either `precision` or the Compute's
/// is.
void multiply(Compute& compute, const ProductInput& input, std::span<const Product> products,
              RowMode mode = RowMode::Many, Precision precision = Precision::Fast);

inline void multiply(Compute& compute, const ProductInput& input,
                     std::initializer_list<Product> products, RowMode mode = RowMode::Many,
                     Precision precision = Precision::Fast) {
  multiply(compute, input, std::span(products), mode, precision);
}

}  // namespace vlm::kernels
