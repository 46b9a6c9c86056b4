#include <algorithm>

#include "kernels/matmul/schedules.h"

namespace vlm::kernels {
namespace {

/// The weights that bands are cut to suit. AWQ's come first: for its results not to depend on the
/// bands, they must be whole runs of kAwqStrips.
const WeightMatrix& leading_weights(std::span<const Product> products, bool regrouped) {
  for (const Product& product : products) {
    for (const Linear* linear : {&product.linear, product.gate}) {
      if (linear != nullptr && linear->weights().split.layout == CodeLayout::Awq)
        return linear->weights();
    }
  }
  return products.front().linear.weights(regrouped);
}

/// The outputs that a piece computes.
Index band_width(Compute& compute, const WeightMatrix& weights) {
  const Index lanes = compute.table().lanes;
  if (!lies_by_columns(weights)) {
    return lanes * ceil_div(compute.tuning().stream_piece_bytes, lanes * weights.row_bytes());
  }
  // A band's runs of memory stream well from about a kilobyte, and what is fetched ahead of it
  // has to stay in the second-level cache.
  const Index widest = weights.split.layout == CodeLayout::Awq ? 1024 : 512;
  const Index bands = round_up(ceil_div(weights.rows, widest), compute.threads());
  return round_up(ceil_div(weights.rows, bands), kAwqStrips * lanes);
}

/// Multiplies some consecutive rows of a matrix, and leaves each strip's sums `sum_count` apart.
struct Band {
  const StreamKernels& kernels;
  Index lanes;
  Index first;
  Index end;
  BlockedRows input;
  Index sum_count;
  std::byte* edge;

  void multiply(const WeightMatrix& weights, float* sums) const {
    if (lies_by_columns(weights)) return multiply_by_columns(weights, sums);
    for (Index row = first; row < end; row += lanes, sums += sum_count) {
      const Strip strip = read_strip(weights, lanes, row, 0, weights.cols, edge);
      Ahead next_strip{strip.data + lanes * strip.stride};
      kernels.multiply(strip, input, next_strip, sums);
    }
  }

  /// Takes a few columns of every strip at a time, while it fetches the next few in order.
  void multiply_by_columns(const WeightMatrix& weights, float* sums) const {
    const SplitLayout& split = weights.split;
    const bool awq = split.layout == CodeLayout::Awq;
    const Index row_bits = awq ? 4 : 32;
    const Index run_bytes = round_up(end - first, lanes) * row_bits / 8;
    const std::byte* start = weights.data + (weights.first_row + first) * row_bits / 8;
    const Index step = awq ? kLongestStep : 2 * kLongestStep;
    const bool whole_vectors =
        awq && weights.first_row % 8 == 0 && columns_per_scale(weights) == 32;
    for (Index col = 0; col < weights.cols; col += step) {
      const Index next = col + step;
      Ahead ahead{next < weights.cols ? start + next * split.bits / row_bits * split.stride
                                      : start + run_bytes,
                  run_bytes, run_bytes, split.stride};
      for (Index row = first; row < end;) {
        const Strip strip = read_strip(weights, lanes, row, col, step, edge);
        float* strip_sums = sums + (row - first) / lanes * sum_count;
        if (whole_vectors && row + kAwqStrips * lanes <= end && strip.data != edge) {
          kernels.multiply_awq(strip, input, ahead, strip_sums, sum_count);
          row += kAwqStrips * lanes;
        } else {
          kernels.multiply(strip, input, ahead, strip_sums);
          row += lanes;
        }
      }
    }
  }
};

Index block_count(const ProductInput& input) {
  return round_up(ceil_div(input.cols(), kBlockSize) * input.rows() + kStreamRows, sizeof(float));
}

Index blocked_bytes(const ProductInput& input) {
  return block_count(input) * Index{sizeof(FloatBlock) + 2 * sizeof(Int8Block) + 1} +
         input.rows() * Index{sizeof(float)};
}

/// Writes the input to the shared scratch memory, in the forms that the products' weights meet.
BlockedRows block_rows(Compute& compute, const ProductInput& input, const Demand& demand,
                       const Scratch& scratch) {
  const StreamKernels& kernels = compute.table().stream;
  const Index count = block_count(input);
  auto* floats = reinterpret_cast<FloatBlock*>(scratch.shared);
  auto* blocks = reinterpret_cast<Int8Block*>(floats + count);
  const Int8Rows codes{blocks, blocks + count, reinterpret_cast<std::uint8_t*>(blocks + 2 * count)};
  auto* outliers = reinterpret_cast<float*>(codes.has_remainder + count);
  if (demand.any_codes) {
    constexpr Index kValuesPerUnit = 8;  // Reading is that much cheaper than most work on a value.
    compute.for_each_row("find outliers", input.rows(), ceil_div(input.cols(), kValuesPerUnit),
                         [&](Index row, int /*worker*/) {
                           outliers[row] = kernels.outlier_bound(input.row(row), input.cols());
                         });
  }

  // Rows' blocks share cache lines, so pieces are runs of columns.
  constexpr Index kPieceCols = 512;
  const auto block_piece = [&](Index piece, int worker) {
    auto* spare = reinterpret_cast<float*>(scratch.of_worker(worker));
    const Index col = piece * kPieceCols;
    const Index cols = std::min(kPieceCols, input.cols() - col);
    for (Index row = 0; row < input.rows(); ++row) {
      const Index block = col / kBlockSize * input.rows() + row;
      const float* values = input.read(row, col, cols, spare);
      if (demand.any_floats) kernels.to_float_blocks(values, cols, floats + block, input.rows());
      if (demand.any_codes) {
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
  const Index band_cols = band_width(compute, leading_weights(products, input.is_reordered()));
  const Index band_sums = band_cols / lanes * sum_count;
  const Scratch scratch = compute.scratch(
      blocked_bytes(input), 2 * band_sums * Index{sizeof(float)} + edge_bytes(lanes, input.cols()));
  const BlockedRows all = block_rows(compute, input, demand, scratch);

  const auto bands = bands_of(products, band_cols);
  compute.parallel_for("stream", bands.size(), [&](Index index, int worker) {
    auto* sums = reinterpret_cast<float*>(scratch.of_worker(worker));
    float* gate_sums = sums + band_sums;
    const auto piece = bands[index];
    const Product& product = piece.job;
    const Index first = piece.index * band_cols;
    const Band band{.kernels = kernels,
                    .lanes = lanes,
                    .first = first,
                    .end = std::min(first + band_cols, product.output.cols),
                    .input = {all.floats + product.first_row, all.codes + product.first_row,
                              product.output.rows, all.stride},
                    .sum_count = sum_count,
                    .edge = reinterpret_cast<std::byte*>(gate_sums + band_sums)};
    if (product.output.rows == 0) return;
    if (product.gate != nullptr)
      band.multiply(product.gate->weights(input.is_reordered()), gate_sums);
    band.multiply(product.linear.weights(input.is_reordered()), sums);
    for (Index col = first; col < band.end;
         col += lanes, sums += sum_count, gate_sums += sum_count) {
      kernels.finish(sums, product.epilogue(0, product.output.rows, col, lanes, gate_sums));
    }
  });
}

}  // namespace vlm::kernels
