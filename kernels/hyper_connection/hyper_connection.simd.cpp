#include "kernels/elementwise/gates.h"
#include "kernels/elementwise/norms.h"
#include "kernels/hyper_connection/kernels.h"

namespace vlm::kernels::VLM_ISA {
namespace {

/// Divides each of the `count` lines of a square matrix by its sum plus `epsilon`.
VLM_INLINE void normalize_lines(float* matrix, Index count, Index line_step, Index step,
                                float epsilon) {
  for (float* line = matrix; line != matrix + count * line_step; line += line_step) {
    float sum = 0;
    for (Index i = 0; i < count; ++i) sum += line[i * step];
    const float factor = 1 / (sum + epsilon);
    for (Index i = 0; i < count; ++i) line[i * step] *= factor;
  }
}

void make_doubly_stochastic(const StreamMixing& mixing, float* matrix) {
  const Index n = mixing.streams;
  for (float* row = matrix; row != matrix + n * n; row += n) {
    float top = row[0];
    for (Index i = 1; i < n; ++i) top = max(top, row[i]);
    for_each_vector(n, [&](Index i, auto lanes) VLM_LAMBDA {
      store_first(row + i, exp(load_first(row + i, lanes) - top), lanes);
    });
  }
  normalize_lines(matrix, n, n, 1, 0);
  for (Index i = 0; i < n * n; ++i) matrix[i] += mixing.epsilon;
  normalize_lines(matrix, n, 1, n, mixing.epsilon);
  for (Index iteration = 1; iteration < mixing.sinkhorn_iterations; ++iteration) {
    normalize_lines(matrix, n, n, 1, mixing.epsilon);
    normalize_lines(matrix, n, 1, n, mixing.epsilon);
  }
}

void read(const StreamMixing& mixing, const float* streams, float* weights, float* input) {
  const Index n = mixing.streams;
  const Index width = mixing.width;
  // The norm is a factor of the whole row, so it can come after the projection.
  const float norm = inverse_spread(streams, n * width, 0, mixing.norm_epsilon);
  for (Index i = 0; i < n * (n + 2); ++i) {
    weights[i] = weights[i] * norm * mixing.scales[min<Index>(i / n, 2)] + mixing.bias[i];
  }
  for_each_vector(2 * n, [&](Index i, auto lanes) VLM_LAMBDA {
    const F32 gates = sigmoid(load_first(weights + i, lanes));
    const auto reads = lane_numbers() < static_cast<int>(n - i);
    store_first(weights + i, reads ? gates + mixing.epsilon : 2.0F * gates, lanes);
  });
  make_doubly_stochastic(mixing, weights + 2 * n);

  for_each_vector(width, [&](Index i, auto lanes) VLM_LAMBDA {
    F32 sum{};
    for (Index from = 0; from < n; ++from) {
      sum = fma(splat(weights[from]), load_first(streams + from * width + i, lanes), sum);
    }
    store_first(input + i, sum, lanes);
  });
}

void write(const StreamMixing& mixing, const float* weights, const float* result, float* streams) {
  const Index width = mixing.width;
  with_constant<kMostStreams>(mixing.streams, [&](auto count) VLM_LAMBDA {
    constexpr int kCount = decltype(count)::value;
    for_each_vector(width, [&](Index i, auto lanes) VLM_LAMBDA {
      const F32 added = load_first(result + i, lanes);
      std::array<F32, kCount> old;
      unroll<kCount>([&](auto from)
                         VLM_LAMBDA { old[from] = load_first(streams + from * width + i, lanes); });
      for (Index to = 0; to < kCount; ++to) {
        F32 sum = added * weights[kCount + to];
        unroll<kCount>([&](auto from) VLM_LAMBDA {
          sum = fma(splat(weights[(2 + from) * kCount + to]), old[from], sum);
        });
        store_first(streams + to * width + i, sum, lanes);
      }
    });
  });
}

}  // namespace

extern const HyperConnectionKernels kHyperConnectionKernels{read, write};

}  // namespace vlm::kernels::VLM_ISA
