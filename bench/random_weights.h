#pragma once

// Seeded operands, for benchmarks and tests.

#include <Eigen/Core>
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
      for (Index i = 0; i < block_bytes; i += 2)
        put(block + i, static_cast<std::uint16_t>(random()));
      for (const Index offset : scales.offsets) {
        put(block + offset, Eigen::half(uniform(random) * scales.size));
      }
    }
  }
}

}  // namespace vlm::synthetic
