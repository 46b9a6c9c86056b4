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

void to_int8_blocks(const float* values, Index size, Int8Block* blocks, Index stride) {
  for (Index first = 0; first < size; first += kBlockSize, blocks += stride) {
    std::array<F32, kBlockVectors> x;
    I32 magnitudes{};
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      x[v] = load(values + first + v * kLanes);
      magnitudes = max(magnitudes, magnitude_bits(x[v]));
    });
    const auto largest = as<float>(max_of_lanes(magnitudes));
    const F32 factor = int8_factor(splat(largest));
    // Both halves' sums are reduced at once, 16 bits apart.
    I32 sums{};
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      const I32 codes = round_product(x[v], factor);
      store(&blocks->codes[v * kLanes], low_bytes(codes));
      sums += v < kBlockVectors / 2 ? codes : codes * 0x10000;
    });
    const std::int32_t both = sum_of_lanes(sums);
    const std::int32_t low = static_cast<std::int16_t>(both);
    const std::int32_t high = (both - low) / 0x10000;
    const float scale = largest * (1.0F / 127);
    blocks->scale = scale;
    blocks->sum = scale * static_cast<float>(low + high);
    blocks->half_sums = {scale * static_cast<float>(low), scale * static_cast<float>(high)};
  }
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
      const float sum = Size == kBlockSize ? block[row].sum : block[row].half_sums[first / Size];
      F32& total = totals[batch * kTogether + row];
      total = fma(convert<F32>(products[row]), group.scale * block[row].scale,
                  fma(group.offset, splat(sum), total));
      pin(total);
    });
  });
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

template <WeightFormat Format, int Rows, class Block>
[[gnu::noinline]] void multiply_rows(const Strip& strip, const Block* input, Index stride,
                                     float* sums) {
  constexpr Index kBytes = kStepBytes<Format>;
  Blocks blocks{strip.data, strip.stride};
  // The rows of a strip are too many and too short for the hardware to follow. But together they
  // are one run of memory, and so is the next strip, which is fetched in order meanwhile.
  const std::byte* ahead = strip.data + kLanes * strip.stride;
  std::array<F32, Rows> totals{};
  for (Index steps = strip.cols / kStepWeights<Format>; steps > 0; --steps) {
    Decoder<Format>::decode(blocks, [&]<class Group>(int first, const Group& group) VLM_LAMBDA {
      constexpr Index kShare = kLanes * kBytes * Group::kSize / kStepWeights<Format>;
      unroll<ceil_div(kShare, kCacheLine)>([&](auto line)
                                               VLM_LAMBDA { prefetch(ahead + line * kCacheLine); });
      ahead += kShare;
      add_group(totals, group, input + first / kBlockSize * stride, first % kBlockSize);
    });
    blocks.data += kBytes;
    input += kStepWeights<Format> / kBlockSize * stride;
  }
  unroll<Rows>([&](auto row) VLM_LAMBDA { store(sums + row * kLanes, totals[row]); });
}

template <WeightFormat Format, class Block>
void multiply_format(const Strip& strip, const Block* input, Index rows, Index stride,
                     float* sums) {
  for (Index row = 0; row < rows; row += kStreamRows) {
    const Index left = rows - row;
    const auto pass = left > 4   ? multiply_rows<Format, kStreamRows, Block>
                      : left > 2 ? multiply_rows<Format, 4, Block>
                      : left > 1 ? multiply_rows<Format, 2, Block>
                                 : multiply_rows<Format, 1, Block>;
    pass(strip, input + row, stride, sums + row * kLanes);
  }
}

void multiply(const Strip& strip, const BlockedRows& input, float* sums) {
  with_format(strip.format, [&](auto format) {
    if constexpr (is_quantized(format)) {
      multiply_format<format>(strip, input.codes, input.rows, input.stride, sums);
    } else {
      multiply_format<format>(strip, input.floats, input.rows, input.stride, sums);
    }
  });
}

void finish(const float* sums, const Epilogue& epilogue) {
  finish_rows<1>(sums, 0, epilogue.output.rows, epilogue);
}

}  // namespace

extern const StreamKernels kStreamKernels{to_float_blocks, to_int8_blocks, multiply, finish};

}  // namespace vlm::kernels::VLM_ISA
