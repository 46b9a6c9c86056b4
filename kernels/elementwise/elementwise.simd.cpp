#include "kernels/elementwise/gates.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/elementwise/norms.h"

namespace vlm::kernels::VLM_ISA {
namespace {

float mean_of(const float* x, Index size) {
  return sum_terms(x, size, [](F32 value) VLM_LAMBDA { return value; }) / static_cast<float>(size);
}

float layer_norm_factor(const float* x, Index size, float epsilon) {
  return inverse_spread(x, size, mean_of(x, size), epsilon);
}

void rms_norm(const float* x, Index size, const float* gain, float epsilon, float* output) {
  const float factor = inverse_spread(x, size, 0, epsilon);
  for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
    store_first(output + i, load_first(x + i, lanes) * factor * load_first(gain + i, lanes), lanes);
  });
}

void layer_norm(const float* x, Index size, const float* gain, const float* bias, float epsilon,
                float* output) {
  const float mean = mean_of(x, size);
  const float factor = inverse_spread(x, size, mean, epsilon);
  for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
    const F32 normed = (load_first(x + i, lanes) - mean) * factor;
    store_first(output + i, fma(normed, load_first(gain + i, lanes), load_first(bias + i, lanes)),
                lanes);
  });
}

void turn_halves(float* x, Index size, const float* turns) {
  const Index half = size / 2;
  for_each_vector(half, [&](Index i, auto lanes) VLM_LAMBDA {
    const F32 cosine = load_first(turns + i, lanes);
    const F32 sine = load_first(turns + half + i, lanes);
    const F32 a = load_first(x + i, lanes);
    const F32 b = load_first(x + half + i, lanes);
    store_first(x + i, fma(a, cosine, -b * sine), lanes);
    store_first(x + half + i, fma(b, cosine, a * sine), lanes);
  });
}

void turn_neighbours(float* x, Index size, const float* turns) {
  for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
    const F32 pairs = load_first(turns + i, lanes);
    const F32 cosine = shuffle(pairs, pairs, [](int lane) { return lane & ~1; });
    const F32 sine =
        shuffle(-pairs, pairs, [](int lane) { return (lane | 1) + lane % 2 * kLanes; });
    const F32 values = load_first(x + i, lanes);
    store_first(x + i, fma(values, cosine, swap_lanes<1>(values) * sine), lanes);
  });
}

void add_scaled(const float* a, float factor, const float* b, Index size, float* output) {
  for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
    store_first(output + i, fma(splat(factor), load_first(b + i, lanes), load_first(a + i, lanes)),
                lanes);
  });
}

void scale(const float* x, float factor, Index size, float* output) {
  for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
    store_first(output + i, load_first(x + i, lanes) * factor, lanes);
  });
}

void gate(const float* x, const float* gates, Index size, float* output) {
  for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
    store_first(output + i, load_first(x + i, lanes) * sigmoid(load_first(gates + i, lanes)),
                lanes);
  });
}

float dot(const float* a, const float* b, Index size) {
  F32 sums{};
  for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
    sums = fma(load_first(a + i, lanes), load_first(b + i, lanes), sums);
  });
  return sum_of_lanes(sums);
}

void softmax_pool(ConstRows x, ConstRows logits, const float* biases, float* output) {
  for_each_vector(x.cols, [&](Index i, auto lanes) VLM_LAMBDA {
    const auto logit = [&](Index row) VLM_LAMBDA {
      return load_first(logits.data + row * logits.stride + i, lanes) +
             load_first(biases + row * x.cols + i, lanes);
    };
    F32 top = logit(0);
    for (Index row = 1; row < x.rows; ++row) top = max(top, logit(row));
    F32 sum{};
    F32 total{};
    for (Index row = 0; row < x.rows; ++row) {
      const F32 weight = exp(logit(row) - top);
      sum = fma(weight, load_first(x.data + row * x.stride + i, lanes), sum);
      total += weight;
    }
    store_first(output + i, sum / total, lanes);
  });
}

}  // namespace

extern const ElementwiseKernels kElementwiseKernels{
    rms_norm,          layer_norm, turn_halves, turn_neighbours, add_scaled, scale,
    layer_norm_factor, gate,       dot,         softmax_pool};

}  // namespace vlm::kernels::VLM_ISA
