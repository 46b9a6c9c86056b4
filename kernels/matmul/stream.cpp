#include <algorithm>

#include "kernels/matmul/schedules.h"

namespace vlm::kernels {

namespace {

Index block_count(const ProductInput& input) {
  return round_up(ceil_div(input.cols(), kBlockSize) * input.rows() + kStreamRows, sizeof(float));
}

Index blocked_bytes(const ProductInput& input) {
  return block_count(input) * Index{sizeof(FloatBlock) + 2 * sizeof(Int8Block) + 1} +
         input.rows() * Index{sizeof(float)};
}

/// Writes the input to `memory`, in the forms that the products' weights meet.
BlockedRows block_rows(Compute& compute, const ProductInput& input, const Demand& demand,
                       std::byte* memory) {
  const StreamKernels& kernels = compute.table().stream;
  const Index count = block_count(input);
  auto* floats = reinterpret_cast<FloatBlock*>(memory);
  auto* blocks = reinterpret_cast<Int8Block*>(floats + count);
  const Int8Rows codes{blocks, blocks + count, reinterpret_cast<std::uint8_t*>(blocks + 2 * count)};
  auto* outliers = reinterpret_cast<float*>(codes.has_remainder + count);
  if (demand.any_quantized) {
    constexpr Index kValuesPerUnit = 8;  // Reading is that much cheaper than most work on a value.
    compute.for_each_row("find outliers", input.rows(), ceil_div(input.cols(), kValuesPerUnit),
                         [&](Index row, int /*worker*/) {
                           outliers[row] = kernels.outlier_bound(input.row(row), input.cols());
                         });
  }

  // Rows' blocks share cache lines, so pieces are runs of columns.
  constexpr Index kPieceCols = 512;
  const auto block_piece = [&](Index piece, int /*worker*/) {
    const Index col = piece * kPieceCols;
    const Index cols = std::min(kPieceCols, input.cols() - col);
    for (Index row = 0; row < input.rows(); ++row) {
      const Index block = col / kBlockSize * input.rows() + row;
      const float* values = input.row(row) + col;
      if (demand.any_unquantized)
        kernels.to_float_blocks(values, cols, floats + block, input.rows());
      if (demand.any_quantized) {
        kernels.to_int8_blocks(values, cols, outliers[row], codes + block, input.rows());
      }
    }
  };
  compute.for_each_row("block rows", ceil_div(input.cols(), kPieceCols), kPieceCols * input.rows(),
                       block_piece);
  return {floats, codes, input.rows(), input.rows()};
}

}  // namespace

void multiply_streamed(Compute& compute, const ProductInput& input,
                       std::span<const Product> products, const Demand& demand) {
  const StreamKernels& kernels = compute.table().stream;
  const Index lanes = compute.table().lanes;
  const Index sum_count = round_up(demand.most_rows, kStreamRows) * lanes;
  const Scratch scratch = compute.scratch(
      blocked_bytes(input), 2 * sum_count * Index{sizeof(float)} + edge_bytes(lanes, input.cols()));
  const BlockedRows all = block_rows(compute, input, demand, scratch.shared);

  const Index strip_bytes = lanes * products.front().linear.weights().row_bytes();
  const Index band_cols = lanes * ceil_div(compute.tuning().stream_piece_bytes, strip_bytes);
  const auto bands = bands_of(products, band_cols);
  compute.parallel_for("stream", bands.size(), [&](Index band, int worker) {
    auto* sums = reinterpret_cast<float*>(scratch.of_worker(worker));
    float* gate_sums = sums + sum_count;
    auto* edge = reinterpret_cast<std::byte*>(gate_sums + sum_count);
    const auto piece = bands[band];
    const Product& product = piece.job;
    const BlockedRows blocked{all.floats + product.first_row, all.codes + product.first_row,
                              product.output.rows, all.stride};
    const auto multiply_strip = [&](const Linear& linear, Index col, float* result) {
      kernels.multiply(read_strip(linear.weights(), lanes, col, 0, input.cols(), edge), blocked,
                       result);
    };
    const Index first = piece.index * band_cols;
    for (Index col = first; col < std::min(first + band_cols, product.output.cols); col += lanes) {
      if (product.gate != nullptr) multiply_strip(*product.gate, col, gate_sums);
      multiply_strip(product.linear, col, sums);
      kernels.finish(sums, product.epilogue(0, blocked.rows, col, lanes, gate_sums));
    }
  });
}

}  // namespace vlm::kernels
