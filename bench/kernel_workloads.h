#pragma once

#include <compare>
#include <vector>

#include "bench/storage.h"
#include "bench/workload.h"

namespace vlm::bench {

struct MatrixShape {
  synthetic::Storage storage;
  Index outputs;
  Index depth;

  bool operator==(const MatrixShape&) const = default;
};

/// A product with weights as they are stored. They come from main memory, as a model's do.
Workload stored_product(MatrixShape shape, Index rows);
Workload packed_product(MatrixShape shape, Index rows, kernels::Arithmetic arithmetic);
/// The same product in f32 by Eigen, on the same team, as a baseline.
Workload eigen_product(MatrixShape shape, Index rows);

/// Attention within a view, and a decoder's for `rows` new positions after `context` old ones.
Workload view_attention(Index patches, Index heads, Index head_size, kernels::Arithmetic scores);
Workload cached_attention(Index context, Index rows, kernels::CacheFormat format);

/// Norms, rotary positions, activations and resizing.
std::vector<Workload> small_kernels();

}  // namespace vlm::bench
