#include "kernels/image/kernels.h"
#include "kernels/simd/simd.h"

namespace vlm::kernels::VLM_ISA {
namespace {

constexpr int kVectorBytes = sizeof(U32);
constexpr int kRunBytes = 16;
using Bytes = std::uint8_t __attribute__((vector_size(kVectorBytes)));

/// Calls body(first) for blocks that cover `size`, which is at least a block. The last block
/// overlaps the one before it, so that none is partial.
VLM_INLINE void for_each_block(Index size, Index block, const auto& body) {
  for (Index first = 0; first < size; first += block) body(min(first, size - block));
}

/// One vector of output bytes, from read(tap): the same bytes of each input row.
VLM_INLINE U32 blend(const Taps& taps, const auto& read) {
  // Bytes stay in their words, with no widening or masking: sums[i] takes byte i together with the
  // bytes above it, whose share is then 256 * sums[i + 1]. Overflow cancels in the subtraction.
  Quad sums{};
  for (Index tap = 0; tap < taps.count; ++tap) {
    const U32 words = read(taps.first + tap);
    const U32 weight = splat_word(taps.weights + tap);
    unroll<4>([&](auto i) VLM_LAMBDA { sums[i] += (words >> 8 * i) * weight; });
  }
  U32 bytes{};
  unroll<4>([&](auto i) VLM_LAMBDA {
    U32 sum = sums[i] + (1U << (kTapWeightBits - 1));
    if constexpr (i < 3) sum -= sums[i + 1] << 8;
    bytes |= as<U32>(min(max(as<I32>(sum) >> kTapWeightBits, I32{}), I32{} + 255)) << 8 * i;
  });
  return bytes;
}

void blend_rows(MatrixView<const std::uint8_t> input, const Taps* taps,
                MatrixView<std::uint8_t> output) {
  for (Index y = 0; y < output.rows; ++y) {
    const Taps row_taps = taps[y];
    if (output.cols < kVectorBytes) {
      const U32 bytes = blend(row_taps, [&](Index row) VLM_LAMBDA {
        U32 words{};
        std::memcpy(&words, input.row(row), input.cols);
        return words;
      });
      std::memcpy(output.row(y), &bytes, output.cols);
      continue;
    }
    for_each_block(output.cols, kVectorBytes, [&](Index x) VLM_LAMBDA {
      const auto read = [&](Index row) VLM_LAMBDA { return load<U32>(input.row(row) + x); };
      store(output.row(y) + x, blend(row_taps, read));
    });
  }
}

/// Alternates the bytes of `a` and `b`, from the low or the high half of each run of 16.
template <int Half>
VLM_INLINE Bytes zip_bytes(Bytes a, Bytes b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) VLM_LAMBDA {
    return __builtin_shufflevector(a, b,
                                   (I / 16 * 16 + Half * 8 + I % 16 / 2 + I % 2 * kVectorBytes)...);
  }
  (std::make_integer_sequence<int, kVectorBytes>{});
}

/// kVectorBytes rows of 16 bytes become 16 rows of a vector each.
VLM_INLINE void transpose_block(const std::uint8_t* in, Index in_stride, std::uint8_t* out,
                                Index out_stride) {
  std::array<Bytes, kRunBytes> rows;
  unroll<kRunBytes>([&](auto i) VLM_LAMBDA {
    const auto* first = reinterpret_cast<const std::byte*>(in + i * in_stride);
    rows[i] = as<Bytes>(load_runs(first, kRunBytes * in_stride));
  });
  // A round rotates the 8 bits of (row, column) by one, so four rounds swap the two.
  unroll<4>([&](auto /*round*/) VLM_LAMBDA {
    const auto before = rows;
    unroll<kRunBytes / 2>([&](auto i) VLM_LAMBDA {
      rows[2 * i] = zip_bytes<0>(before[i], before[i + kRunBytes / 2]);
      rows[2 * i + 1] = zip_bytes<1>(before[i], before[i + kRunBytes / 2]);
    });
  });
  unroll<kRunBytes>([&](auto i) VLM_LAMBDA { store(out + i * out_stride, rows[i]); });
}

void transpose(MatrixView<const std::uint8_t> input, MatrixView<std::uint8_t> output) {
  if (input.rows < kVectorBytes || input.cols < kRunBytes) {
    for (Index y = 0; y < input.rows; ++y) {
      for (Index x = 0; x < input.cols; ++x) output.row(x)[y] = input.row(y)[x];
    }
    return;
  }
  for_each_block(input.rows, kVectorBytes, [&](Index y) VLM_LAMBDA {
    for_each_block(input.cols, kRunBytes, [&](Index x) VLM_LAMBDA {
      transpose_block(input.row(y) + x, input.stride, output.row(x) + y, output.stride);
    });
  });
}

}  // namespace

extern const ImageKernels kImageKernels{blend_rows, transpose};

}  // namespace vlm::kernels::VLM_ISA
