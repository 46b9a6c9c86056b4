#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/kernel_workloads.h"
#include "bench/workload.h"
#include "models/model.h"

namespace vlm::bench {

struct ModelOptions {
  std::string name;
  std::string projector;
  std::string image;
  std::vector<Index> prompt_tokens{256, 690};
  std::vector<Index> contexts{64};
  std::vector<Index> batches{1};
  kernels::CacheFormat cache_format = kernels::CacheFormat::F16;
};

/// A request's phases, in order: the image's, then prefill and decode at each size asked for.
std::vector<Workload> model_phases(const ModelOptions& options);

/// The distinct shapes of a checkpoint's matrices.
std::vector<MatrixShape> matrix_shapes(const loaders::Checkpoint& checkpoint);

}  // namespace vlm::bench
