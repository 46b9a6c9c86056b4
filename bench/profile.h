#pragma once

#include <filesystem>
#include <span>

#include "bench/workload.h"

namespace vlm::bench {

/// Prints where each workload's time goes, by operation, and how well it would spread over many
/// cores. If `trace` is not empty, writes the timeline there for Perfetto.
void profile(std::span<const Workload> workloads, int threads, kernels::Precision precision,
             const std::filesystem::path& trace);

}  // namespace vlm::bench
