#include "engine/sampling/logit_blocks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>

namespace vlm::engine {
namespace {

// The width that every 64-bit CPU has. So a seed draws the same token from the same logits on all.
using Floats = float __attribute__((vector_size(16)));
using Integers = std::int32_t __attribute__((vector_size(16)));
constexpr Index kLanes = sizeof(Floats) / sizeof(float);

Floats load(const float* values) {
  Floats lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

Floats larger(Floats a, Floats b) { return a > b ? a : b; }
float sum(Floats lanes) { return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]); }

/// 2^x for x <= 0, within 2e-7 of its value, and never below 2^-100.
Floats power_of_two(Floats x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  x = larger(x, Floats{} - 100.0F);
  const Floats rounded = x + kRounder;
  const Floats r = (x - (rounded - kRounder)) * std::numbers::ln2_v<float>;
  const Floats high_terms = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
  const Floats series = 1.0F + r * (1.0F + r * (0.5F + r * (1.0F / 6 + r * high_terms)));
  return series * std::bit_cast<Floats>((std::bit_cast<Integers>(rounded) + 127) << 23);
}

/// Sets each result to reduce(its block). A short last block is filled up with `padding`.
template <class Reduce>
void reduce_blocks(std::span<const float> logits, float padding, std::span<float> results,
                   const Reduce& reduce) {
  const Index whole = std::ssize(logits) / kLogitBlock;
  for (Index block = 0; block < whole; ++block) {
    results[block] = reduce(&logits[block * kLogitBlock]);
  }
  if (whole == std::ssize(results)) return;
  std::array<float, kLogitBlock> last;
  last.fill(padding);
  std::ranges::copy(logits.subspan(whole * kLogitBlock), last.begin());
  results[whole] = reduce(last.data());
}

}  // namespace

bool block_maxima(std::span<const float> logits, std::span<float> maxima) {
  Floats zeros{};  // Zero times anything that is not finite is NaN.
  reduce_blocks(logits, logits.back(), maxima, [&](const float* block) {
    Floats top = load(block);
    Floats block_zeros{};
    for (Index i = 0; i < kLogitBlock; i += 2 * kLanes) {
      const Floats a = load(block + i);
      const Floats b = load(block + i + kLanes);
      top = larger(top, larger(a, b));
      block_zeros += a * 0.0F + b * 0.0F;
    }
    zeros += block_zeros;
    return std::max({top[0], top[1], top[2], top[3]});
  });
  return sum(zeros) == 0;
}

double block_masses(std::span<const float> logits, float largest, float scale,
                    std::span<float> masses) {
  const float to_exponent = scale * std::numbers::log2e_v<float>;
  double total = 0;
  reduce_blocks(logits, -std::numeric_limits<float>::infinity(), masses, [&](const float* block) {
    Floats lanes{};
    for (Index i = 0; i < kLogitBlock; i += kLanes) {
      lanes += power_of_two((load(block + i) - largest) * to_exponent);
    }
    total += sum(lanes);
    return sum(lanes);
  });
  return total;
}

}  // namespace vlm::engine
