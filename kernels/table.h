#pragma once

#include <span>
#include <string_view>

namespace vlm::kernels {

struct AttentionKernels;
struct DeltaRuleKernels;
struct ElementwiseKernels;
struct HyperConnectionKernels;
struct ImageKernels;
struct PanelKernels;
struct ProbeKernels;
struct StreamKernels;

/// One ISA's kernels. Each is a stateless function over a range of its output: none allocates,
/// throws or knows of threads.
struct KernelTable {
  int lanes;  ///< Floats in a vector.
  const StreamKernels& stream;
  const PanelKernels& panel;
  const AttentionKernels& attention;
  const DeltaRuleKernels& delta_rule;
  const HyperConnectionKernels& hyper_connection;
  const ElementwiseKernels& elementwise;
  const ProbeKernels& probes;
  const ImageKernels& image;
};

/// An entry of the one list that feeds dispatch, tests and benchmarks.
struct Isa {
  std::string_view name;
  const KernelTable& table;
  bool (*runs_here)();
  bool by_default = true;  ///< Otherwise it is chosen only by its name.
};

/// Every ISA of this build, from the slowest to the fastest.
std::span<const Isa> all_isas();

/// The fastest ISA that runs here and is no later than `ceiling`, which may be empty. A name also
/// admits its variants: `avx512` admits `avx512-bf16`. Throws for an unknown name.
const Isa& choose_isa(std::string_view ceiling);

/// choose_isa() under the environment's VLM_ISA.
const Isa& default_isa();

}  // namespace vlm::kernels
