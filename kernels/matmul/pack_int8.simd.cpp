// Operands of int8 products. Both are multiplied by fixed random signs and a Walsh-Hadamard matrix,
// 128 values at a time, which makes them nearly Gaussian: one scale then serves a whole row.

#include "kernels/formats/decoders.h"
#include "kernels/matmul/packing.h"
#include "kernels/simd/math.h"

namespace vlm::kernels::VLM_ISA {
namespace {

constexpr Index kRotation = Packing<Int8Products>::kDepthStep;

alignas(kCacheLine) constexpr std::array<float, kRotation> kSigns = [] {
  std::array<float, kRotation> signs{};
  std::uint64_t state = 1;
  for (float& sign : signs) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    sign = state >> 63 != 0 ? -1 : 1;
  }
  return signs;
}();

/// Rotates 128 columns of a strip in place, in two rounds that each fit in registers.
VLM_INLINE I32 rotate_columns(float* columns, I32 magnitudes) {
  constexpr int kNear = kRegisters / 2;
  constexpr int kFar = kRotation / kNear;
  for (Index first = 0; first < kRotation; first += kNear) {
    std::array<F32, kNear> x;
    unroll<kNear>([&](auto i) VLM_LAMBDA {
      x[i] = load(columns + (first + i) * kLanes) * kSigns[first + i];
    });
    hadamard_across(x);
    unroll<kNear>([&](auto i) VLM_LAMBDA { store(columns + (first + i) * kLanes, x[i]); });
  }
  for (Index first = 0; first < kNear; ++first) {
    std::array<F32, kFar> x;
    unroll<kFar>([&](auto i) VLM_LAMBDA { x[i] = load(columns + (first + i * kNear) * kLanes); });
    hadamard_across(x);
    unroll<kFar>([&](auto i) VLM_LAMBDA {
      magnitudes = max(magnitudes, magnitude_bits(x[i]));
      store(columns + (first + i * kNear) * kLanes, x[i]);
    });
  }
  return magnitudes;
}

}  // namespace

void Packing<Int8Products>::pack_row(const float* values, Index size, std::uint32_t* words,
                                     RowScale* scale) {
  constexpr int kVectors = kRotation / kLanes;
  const Index padded = round_up(size, kRotation);
  alignas(kCacheLine) std::array<F32, kLongestStretch / kLanes> rotated;
  I32 magnitudes{};
  for (Index first = 0; first < padded; first += kRotation) {
    std::array<F32, kVectors> x;
    unroll<kVectors>([&](auto v) VLM_LAMBDA {
      const F32 signs = load(&kSigns[v * kLanes]);
      x[v] = hadamard_within(load_padded(values, first + v * kLanes, size) * signs);
    });
    hadamard_across(x);
    unroll<kVectors>([&](auto v) VLM_LAMBDA {
      magnitudes = max(magnitudes, magnitude_bits(x[v]));
      rotated[first / kLanes + v] = x[v];
    });
  }
  const auto largest = as<float>(max_of_lanes(magnitudes));
  const F32 factor = int8_factor(splat(largest));
  U32 sums{};
  for (Index v = 0; v < padded / kLanes; ++v) {
    const I32 codes = round_product(rotated[v], factor);
    store(words + v * kLanes / 4, low_bytes(codes));
    sums += as<U32>(codes);
  }
  // Neither rotation was normalized, which makes the products kRotation times too large.
  *scale = {largest / (127 * kRotation), as<std::int32_t>(sum_of_lanes(sums) * -kInt8Bias)};
}

void Packing<Int8Products>::pack_strip(const Strip& strip, std::uint32_t* panel, float* scratch) {
  const Index padded = round_up(strip.cols, kRotation);
  std::memset(scratch + strip.cols * kLanes, 0, (padded - strip.cols) * sizeof(F32));
  I32 magnitudes{};
  for (Index first = 0; first < padded; first += kRotation) {
    if (first % kLongestStep == 0) {
      decode_strip(slice_strip(strip, first, kLongestStep), scratch + first * kLanes);
    }
    magnitudes = rotate_columns(scratch + first * kLanes, magnitudes);
  }
  store(panel, as<F32>(magnitudes) / 127.0F);
  const F32 factor = int8_factor(as<F32>(magnitudes));
  const auto quantize = [&](Index first) VLM_LAMBDA {
    U32 word{};
    unroll<4>([&](auto i) VLM_LAMBDA {
      const F32 rounded = fma(load(scratch + (first + i) * kLanes), factor, splat(kRounder + 128));
      word |= as<U32>(rounded) << 8 * i & 0xFFU << 8 * i;
    });
    return word ^ 0x01010101U * (128 - kInt8Bias);
  };
  for (Index first = 0; first < padded; first += 8, panel += 2 * kPanelCols) {
    std::array words{quantize(first), quantize(first + 4)};
#if defined(__ARM_FEATURE_MATMUL_INT8)  // It multiplies eight values of each of two columns.
    words = {shuffle(words[0], words[1], [](int i) { return i / 2 + i % 2 * kLanes; }),
             shuffle(words[0], words[1], [](int i) { return 2 + i / 2 + i % 2 * kLanes; })};
#endif
    store(panel + kPanelCols, words[0]);
    store(panel + 2 * kPanelCols, words[1]);
  }
}

}  // namespace vlm::kernels::VLM_ISA
