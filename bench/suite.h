#pragma once

#include <string>
#include <vector>

#include "bench/workload.h"

namespace vlm::bench {

/// Which products to time. With neither a model nor shapes, those of MiniCPM-V 2.6.
struct SuiteOptions {
  std::string model;
  std::vector<std::string> shapes;   ///< OUTPUTSxDEPTH
  std::vector<std::string> formats;  ///< Empty for all.
  std::vector<Index> rows{1, 4, 8, 690};
};

std::vector<Workload> kernel_suite(const SuiteOptions& options);

/// A workload or two for each knob, for tuning without a model.
std::vector<Workload> tuning_suite();

}  // namespace vlm::bench
