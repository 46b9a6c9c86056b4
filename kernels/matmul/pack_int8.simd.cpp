// Operands of int8 products. Both are multiplied by fixed random signs and a Walsh-Hadamard matrix,
// 128 values at a time, which makes them nearly Gaussian: one scale then serves a whole row.

#include "kernels/formats/stage.h"
#include "kernels/matmul/packing.h"
#include "kernels/simd/math.h"

#if defined(VLM_HAS_PAIR_SUMS)
#include "kernels/simd/short_sums.h"
#endif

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

// A strip is rotated in two rounds that each fit in registers: within runs of 16 columns, and then
// across the runs.
constexpr int kRun = 16;

/// The first round for codes, whose signs and first two steps are four dot products a word.
struct CodeRotation {
  /// For each word of columns, the bytes that give each of its four results.
  std::array<std::int8_t, 4 * kRotation + 12> patterns{};
  /// What the round makes of a run of ones, and so of the codes' offset.
  std::array<float, kRotation> ones{};
};

constexpr CodeRotation kCodeRotation = [] {
  const auto entry = [](unsigned row, unsigned col) {
    return std::popcount(row & col) % 2 == 0 ? 1 : -1;
  };
  CodeRotation rotation;
  for (unsigned col = 0; col < kRotation; ++col) {
    for (unsigned i = 0; i < 4; ++i) {
      rotation.patterns[4 * col + i] =
          static_cast<std::int8_t>(kSigns[col / 4 * 4 + i] * entry(col % 4, i));
    }
    for (unsigned i = 0; i < kRun; ++i) {
      rotation.ones[col] += kSigns[col / kRun * kRun + i] * entry(col % kRun, i);
    }
  }
  return rotation;
}();

template <int Bits, int Size>
VLM_INLINE void rotate_runs(const Codes<Bits, Size>& codes, Index first, float* columns) {
  const std::int8_t* patterns = &kCodeRotation.patterns[first % kRotation * 4];
  const float* ones = &kCodeRotation.ones[first % kRotation];
  unroll<Size / 4>([&](auto step) VLM_LAMBDA {
    const auto col = [&](int word) VLM_LAMBDA { return step / 4 * kRun + 4 * word + step % 4; };
    std::array<I32, 4> x;
    unroll<4>([&](auto word) VLM_LAMBDA {
      x[word] = dot_codes<Bits, 1>(std::array{codes.words[col(word) / 4]},
                                   [&](int) VLM_LAMBDA { return patterns + 4 * col(word); })[0];
    });
    hadamard_across(x);
    unroll<4>([&](auto word) VLM_LAMBDA {
      store(columns + (first + col(word)) * kLanes,
            fma(convert<F32>(x[word]), codes.scale, codes.offset * ones[col(word)]));
    });
  });
}

/// Writes the columns of part of a strip after the first round.
void rotate_runs(const Strip& strip, float* columns) {
  const WeightMatrix& matrix = *strip.matrix;
  const Index present = matrix.cols - strip.col;
  if (has_integer_codes(matrix) && columns_per_scale(matrix) > 1 && present >= strip.cols) {
    Stage stage;
    fill_stage(strip, 0, stage);
    return with_codes_type(stage, [&]<class Group>(std::type_identity<Group>) VLM_LAMBDA {
      for_each_group<Group>(stage, [&](Index first, const Group& codes)
                                       VLM_LAMBDA { rotate_runs(codes, first, columns); });
    });
  }
  VLM_BASE_ISA::to_columns(strip, columns);
  // Rotation would spread the padding over the real columns, and coarsen their rounding.
  for (Index col = present; col < strip.cols; ++col) store(columns + col * kLanes, F32{});
  for (Index first = 0; first < strip.cols; first += kRun) {
    std::array<F32, kRun> x;
    unroll<kRun>([&](auto i) VLM_LAMBDA {
      x[i] = load(columns + (first + i) * kLanes) * kSigns[first % kRotation + i];
    });
    hadamard_across(x);
    unroll<kRun>([&](auto i) VLM_LAMBDA { store(columns + (first + i) * kLanes, x[i]); });
  }
}

/// The second round, for 128 columns. Returns `magnitudes`, raised to the results'.
VLM_INLINE I32 rotate_across_runs(const float* columns, float* rotated, I32 magnitudes) {
  constexpr int kRuns = kRotation / kRun;
  for (Index first = 0; first < kRun; ++first) {
    std::array<F32, kRuns> x;
    unroll<kRuns>([&](auto i) VLM_LAMBDA { x[i] = load(columns + (first + i * kRun) * kLanes); });
    hadamard_across(x);
    I32 largest{};
    unroll<kRuns>([&](auto i) VLM_LAMBDA {
      largest = i == 0 ? magnitude_bits(x[i]) : max(largest, magnitude_bits(x[i]));
      store(rotated + (first + i * kRun) * kLanes, x[i]);
    });
    pin(largest);  // Or the maxima become one long chain.
    magnitudes = max(magnitudes, largest);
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
  auto largest = as<float>(max_of_lanes(magnitudes));
#if defined(VLM_HAS_PAIR_SUMS)
  largest *= row_excess(rotated.data(), padded, int8_factor(splat(largest)));
#endif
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
  alignas(kCacheLine) std::array<float, kLongestStep * kLanes> columns;
  I32 magnitudes{};
  for (Index first = 0; first < padded; first += kLongestStep) {
    const Strip part = next_part(strip, first);
    rotate_runs(part, columns.data());
    for (Index col = part.cols; col % kRotation != 0; ++col) store(&columns[col * kLanes], F32{});
    for (Index col = 0; col < part.cols; col += kRotation) {
      magnitudes =
          rotate_across_runs(&columns[col * kLanes], scratch + (first + col) * kLanes, magnitudes);
    }
  }
  auto largest = as<F32>(magnitudes);
#if defined(VLM_HAS_PAIR_SUMS)
  largest *= strip_excess(scratch, padded, int8_factor(largest));
#endif
  store(panel, largest / 127.0F);
  const F32 factor = int8_factor(largest);
  const auto quantize = [&](Index first) VLM_LAMBDA {
    // Each rounded value is a constant plus its byte, so the constants can all be taken off at
    // once.
    U32 word = U32{} - std::bit_cast<std::uint32_t>(kRounder) * 0x01010101U;
    unroll<4>([&](auto i) VLM_LAMBDA {
      word += as<U32>(fma(load(scratch + (first + i) * kLanes), factor, splat(kRounder + 128)))
              << 8 * i;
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
