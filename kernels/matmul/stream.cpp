#include <algorithm>

#include "kernels/matmul/schedules.h"

namespace vlm::kernels {

void multiply_streamed(Compute& compute, const ProductInput& input,
                       std::span<const Product> products, const Demand& demand) {
  const StreamKernels& kernels = compute.table().stream;
  const Index lanes = compute.table().lanes;

  const Index blocks = ceil_div(input.cols(), kBlockSize) * input.rows() + kStreamRows;
  const Index sum_count = round_up(demand.most_rows, kStreamRows) * lanes;
  const Scratch scratch =
      compute.scratch(blocks * Index{sizeof(FloatBlock) + sizeof(Int8Block)},
                      2 * sum_count * Index{sizeof(float)} + edge_bytes(lanes, input.cols()));
  auto* floats = reinterpret_cast<FloatBlock*>(scratch.shared);
  auto* codes = reinterpret_cast<Int8Block*>(floats + blocks);

  // Rows' blocks share cache lines, so pieces are runs of columns.
  constexpr Index kPieceCols = 512;
  compute.for_each_row("block rows", ceil_div(input.cols(), kPieceCols), kPieceCols * input.rows(),
                       [&](Index piece, int /*worker*/) {
                         const Index col = piece * kPieceCols;
                         const Index cols = std::min(kPieceCols, input.cols() - col);
                         for (Index row = 0; row < input.rows(); ++row) {
                           const Index block = col / kBlockSize * input.rows() + row;
                           const float* values = input.row(row) + col;
                           if (demand.any_unquantized)
                             kernels.to_float_blocks(values, cols, floats + block, input.rows());
                           if (demand.any_quantized)
                             kernels.to_int8_blocks(values, cols, codes + block, input.rows());
                         }
                       });

  const Index strip_bytes = lanes * products.front().linear.weights().row_bytes();
  const Index band_cols = lanes * ceil_div(compute.tuning().stream_piece_bytes, strip_bytes);
  const auto bands = bands_of(products, band_cols);
  compute.parallel_for("stream", bands.size(), [&](Index band, int worker) {
    auto* sums = reinterpret_cast<float*>(scratch.of_worker(worker));
    float* gate_sums = sums + sum_count;
    auto* edge = reinterpret_cast<std::byte*>(gate_sums + sum_count);
    const auto piece = bands[band];
    const Product& product = piece.job;
    const BlockedRows blocked{floats + product.first_row, codes + product.first_row,
                              product.output.rows, input.rows()};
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
