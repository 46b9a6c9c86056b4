#pragma once

// Seeded operands, for benchmarks and tests.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/formats/weights.h"

namespace vlm::synthetic {

inline void fill_normal(Rows rows, std::mt19937_64& random, float deviation = 1) {
  std::normal_distribution<float> normal(0, deviation);
  for (Index row = 0; row < rows.rows; ++row) {
    for (Index col = 0; col < rows.cols; ++col) rows.row(row)[col] = normal(random);
  }
}

inline void fill_bytes(std::span<std::byte> bytes, std::mt19937_64& random) {
  for (std::size_t first = 0; first < bytes.size(); first += 8) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[first], &word, std::min(sizeof word, bytes.size() - first));
  }
}

inline std::byte random_e8m0(std::mt19937_64& random, float size) {
  return static_cast<std::byte>(127 + std::ilogb(size) - random() % 2);
}

/// Where a block keeps its f16 scales, and a size for them that brings its weights near one.
struct ScaleFields {
  std::vector<Index> offsets;
  float size;
};

inline ScaleFields scale_fields(kernels::WeightFormat format) {
  using enum kernels::WeightFormat;
  switch (format) {
    case Q8_0: return {{0}, 1.0F / 64};
    case Q4_1:
    case Q5_1: return {{0, 2}, 1.0F / 16};
    case Q4_K:
    case Q5_K: return {{0, 2}, 1.0F / 512};
    case Q6_K: return {{208}, 1.0F / 1024};
    case Q2_K: return {{80, 82}, 1.0F / 16};
    case Q3_K: return {{108}, 1.0F / 64};
    case IQ4_NL: return {{0}, 1.0F / 64};
    case IQ4_XS: return {{0}, 1.0F / 1024};
    case IQ2_XXS:
    case IQ2_XS:
    case IQ2_S: return {{0}, 1.0F / 64};
    case IQ3_XXS:
    case IQ3_S: return {{0}, 1.0F / 256};
    case TQ1_0: return {{52}, 1};
    case TQ2_0: return {{64}, 1};
    case IQ1_M:
    case MXFP4:
    case NVFP4:
    case F8_E4M3: return {{}, 1};
    default: return {{0}, 1.0F / 8};
  }
}

/// Fills `bytes` with weights of about `size`. Every bit of a block is random except in its scales.
inline void fill_weights(kernels::WeightFormat format, std::span<std::byte> bytes,
                         std::mt19937_64& random, float size = 1) {
  using enum kernels::WeightFormat;
  const auto put = [](std::byte* to, auto value) { std::memcpy(to, &value, sizeof value); };
  std::uniform_real_distribution<float> uniform(-size, size);
  const ScaleFields scales = scale_fields(format);
  const Index block_bytes = info(format).block_bytes;
  for (std::byte* block = bytes.data(); block != bytes.data() + bytes.size();
       block += block_bytes) {
    if (format == F32) {
      put(block, uniform(random));
    } else if (format == F16) {
      put(block, Eigen::half(uniform(random)));
    } else if (format == BF16) {
      put(block, Eigen::bfloat16(uniform(random)));
    } else {
      fill_bytes({block, block + block_bytes}, random);
      if (format == MXFP4) *block = random_e8m0(random, size / 6);
      if (format == IQ1_M)
        block[55] = (block[55] & std::byte{0x8F}) | std::byte{0x20};  // Its unit.
      if (format == NVFP4)
        std::for_each_n(block, 4, [](std::byte& e4m3) { e4m3 &= std::byte{0x2F}; });
      if (format == F8_E4M3) *block &= std::byte{0xBF};
      for (const Index offset : scales.offsets) {
        put(block + offset, Eigen::half(uniform(random) * scales.size));
      }
    }
  }
}

}  // namespace vlm::synthetic
