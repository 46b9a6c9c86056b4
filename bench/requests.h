#pragma once

// Whole requests, through the public API.

#include "base/integers.h"
#include "bench/model_workloads.h"

namespace vlm::bench {

/// Prints the time to the first token of two questions about options.image.
void time_second_question(const ModelOptions& options, int threads);

/// Asks about `count` different pictures, and prints the process's memory as it goes.
void watch_memory(const ModelOptions& options, int threads, Index count);

}  // namespace vlm::bench
