#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/compute.h"

namespace vlm::bench {

/// Work with its operands in place.
struct Prepared {
  std::function<void()> run;  ///< Called inside Compute::run().
  Index items = 0;            ///< The tokens, views or values of one run, for a rate.
};

/// Something to time, profile or tune. Preparing is put off, since most workloads are filtered out.
struct Workload {
  std::string name;
  std::function<Prepared(kernels::Compute&)> prepare;  ///< Called inside Compute::run().
};

/// A team with this machine's saved tuning.
std::unique_ptr<kernels::Compute> make_compute(int threads, kernels::Precision precision,
                                               const kernels::Isa& isa);

/// Registers a Google Benchmark that also reports its rates and its share of the machine's limit.
void register_workload(const Workload& workload, int threads, kernels::Precision precision,
                       const kernels::Isa& isa);

}  // namespace vlm::bench
