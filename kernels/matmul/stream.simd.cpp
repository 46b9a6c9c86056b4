// Products of a few rows with weights that are decoded in registers as they stream past.

#include "kernels/formats/decoders.h"
#include "kernels/matmul/epilogue.h"

namespace vlm::kernels::VLM_ISA {
namespace {

constexpr int kBlockVectors = kBlockSize / kLanes;

void to_float_blocks(const float* values, Index size, FloatBlock* blocks, Index stride) {
  for (Index first = 0; first < size; first += kBlockSize, blocks += stride) {
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      store(&blocks->values[v * kLanes], load_padded(values, first + v * kLanes, size));
    });
  }
}

float outlier_bound(const float* values, Index size) {
  // In deviations. On SmolVLM a quarter of the blocks then have an outlier.
  constexpr float kBound = 3.5;
  std::array<F32, kBlockVectors> squares{};
  for (Index first = 0; first < size; first += kBlockSize) {
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      const F32 x = load_padded(values, first + v * kLanes, size);
      squares[v] = fma(x, x, squares[v]);
    });
  }
  unroll<kBlockVectors - 1>([&](auto v) VLM_LAMBDA { squares[0] += squares[v + 1]; });
  return kBound * __builtin_sqrtf(sum_of_lanes(squares[0]) / static_cast<float>(size));
}

/// Writes a block for values of magnitude up to `largest`, and leaves in `x` what it left over.
VLM_INLINE void quantize(std::array<F32, kBlockVectors>& x, float largest, Int8Block& block) {
  const F32 factor = int8_factor(splat(largest));
  const float scale = largest * (1.0F / 127);
  // Both halves' sums are reduced at once, 16 bits apart.
  I32 sums{};
  unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
    const I32 codes = round_product(x[v], factor);
    store(&block.codes[v * kLanes], low_bytes(codes));
    sums += v < kBlockVectors / 2 ? codes : codes * 0x10000;
    x[v] = fma(convert<F32>(codes), splat(-scale), x[v]);
  });
  const std::int32_t both = sum_of_lanes(sums);
  const std::int32_t low = static_cast<std::int16_t>(both);
  const std::int32_t high = (both - low) / 0x10000;
  block.scale = scale;
  block.sum = scale * static_cast<float>(low + high);
  block.half_sums = {scale * static_cast<float>(low), scale * static_cast<float>(high)};
}

void to_int8_blocks(const float* values, Index size, float outlier, Int8Rows row, Index stride) {
  for (Index first = 0; first < size; first += kBlockSize, row = row + stride) {
    std::array<F32, kBlockVectors> x;
    I32 magnitudes{};
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      x[v] = load_padded(values, first + v * kLanes, size);
      magnitudes = max(magnitudes, magnitude_bits(x[v]));
    });
    const auto largest = as<float>(max_of_lanes(magnitudes));
    quantize(x, largest, *row.blocks);
    *row.has_remainder = largest > outlier ? 1 : 0;
    // What is left is within half a step, so a whole one leaves room for rounding.
    if (largest > outlier) quantize(x, row.blocks->scale, *row.remainders);
  }
}

/// `total` plus a group's product with the activations from `first` of a block, given their codes'.
template <int Bits, int Size>
VLM_INLINE F32 add_product(F32 total, const Codes<Bits, Size>& group, I32 product,
                           const Int8Block& block, int first) {
  const float sum = Size == kBlockSize ? block.sum : block.half_sums[first / Size];
  return fma(convert<F32>(product), group.scale * block.scale,
             fma(group.offset, splat(sum), total));
}

/// Adds a group of weights' products with the activations from `first` of each row's block.
template <int Bits, int Size, std::size_t Rows>
VLM_INLINE void add_group(std::array<F32, Rows>& totals, const Codes<Bits, Size>& group,
                          const Int8Block* blocks, int first) {
  constexpr int kTogether = Rows < kRegisters / 8 ? Rows : kRegisters / 8;
  unroll<Rows / kTogether>([&](auto batch) VLM_LAMBDA {
    const Int8Block* block = blocks + batch * kTogether;
    const auto products = dot_codes<Bits, kTogether>(
        group.words, [&](int row) VLM_LAMBDA { return &block[row].codes[first]; });
    unroll<kTogether>([&](auto row) VLM_LAMBDA {
      F32& total = totals[batch * kTogether + row];
      total = add_product(total, group, products[row], block[row], first);
      pin(total);
    });
  });
}

/// The same for the remainders of those rows that `wanted` has a byte of ones for. Every strip
/// takes the same branches here, so they are soon predicted.
template <int Bits, int Size>
VLM_INLINE void add_remainders(float* sums, const Codes<Bits, Size>& group, Int8Rows input,
                               std::uint64_t wanted, int first) {
  for (auto rows = load<std::uint64_t>(input.has_remainder) & wanted; rows != 0; rows &= rows - 1) {
    const Index row = __builtin_ctzll(rows) / 8;
    const Int8Block& block = input.remainders[row];
    const I32 product =
        dot_codes<Bits, 1>(group.words, [&](int) VLM_LAMBDA { return &block.codes[first]; })[0];
    store(sums + row * kLanes,
          add_product(load(sums + row * kLanes), group, product, block, first));
  }
}

template <std::size_t Rows>
VLM_INLINE void add_group(std::array<F32, Rows>& totals, const Floats& group,
                          const FloatBlock* blocks, int first) {
  // A short chain of its own for each group, so that groups overlap even when there is one row.
  std::array<F32, Rows> sums;
  unroll<Floats::kSize * Rows>([&](auto step) VLM_LAMBDA {
    const F32 weights = group.values[step / Rows];
    const F32 x = splat(blocks[step % Rows].values[first + step / Rows]);
    sums[step % Rows] = step < Rows ? weights * x : fma(weights, x, sums[step % Rows]);
  });
  unroll<Rows>([&](auto row) VLM_LAMBDA {
    totals[row] += sums[row];
    pin(totals[row]);
  });
}

/// A pass for up to `Rows` rows.
template <WeightFormat Format, int Rows>
[[gnu::noinline]] void multiply_rows(const Strip& strip, BlockedRows input, float* sums) {
  constexpr Index kBytes = kStepBytes<Format>;
  Blocks blocks{strip.data, strip.stride};
  // The rows of a strip are too many and too short for the hardware to follow. But together they
  // are one run of memory, and so is the next strip, which is fetched in order meanwhile.
  const std::byte* ahead = strip.data + kLanes * strip.stride;
  const std::uint64_t wanted = ~std::uint64_t{0} >> 8 * (8 - input.rows);
  std::array<F32, Rows> totals{};
  unroll<Rows>([&](auto row) VLM_LAMBDA { store(sums + row * kLanes, F32{}); });
  Index start = 0;
  for (Index steps = strip.cols / kStepWeights<Format>; steps > 0; --steps) {
    Decoder<Format>::decode(blocks, [&]<class Group>(int first, const Group& group) VLM_LAMBDA {
      constexpr Index kShare = kLanes * kBytes * Group::kSize / kStepWeights<Format>;
      unroll<ceil_div(kShare, kCacheLine)>([&](auto line)
                                               VLM_LAMBDA { prefetch(ahead + line * kCacheLine); });
      ahead += kShare;
      const Index block = start + first / kBlockSize * input.stride;
      if constexpr (is_quantized(Format)) {
        add_group(totals, group, input.codes.blocks + block, first % kBlockSize);
        add_remainders(sums, group, input.codes + block, wanted, first % kBlockSize);
      } else {
        add_group(totals, group, input.floats + block, first % kBlockSize);
      }
    });
    blocks.data += kBytes;
    start += kStepWeights<Format> / kBlockSize * input.stride;
  }
  unroll<Rows>([&](auto row) VLM_LAMBDA {
    store(sums + row * kLanes, load(sums + row * kLanes) + totals[row]);
  });
}

void multiply(const Strip& strip, const BlockedRows& input, float* sums) {
  with_format(strip.format, [&](auto format) {
    for (Index row = 0; row < input.rows; row += kStreamRows) {
      const Index rows = min(kStreamRows, input.rows - row);
      const auto pass = rows > 4   ? multiply_rows<format, kStreamRows>
                        : rows > 2 ? multiply_rows<format, 4>
                        : rows > 1 ? multiply_rows<format, 2>
                                   : multiply_rows<format, 1>;
      pass(strip, {input.floats + row, input.codes + row, rows, input.stride}, sums + row * kLanes);
    }
  });
}

void finish(const float* sums, const Epilogue& epilogue) {
  finish_rows<1>(sums, 0, epilogue.output.rows, epilogue);
}

}  // namespace

extern const StreamKernels kStreamKernels{to_float_blocks, to_int8_blocks, outlier_bound, multiply,
                                          finish};

}  // namespace vlm::kernels::VLM_ISA
