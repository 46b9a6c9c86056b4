#include "models/common/feed_forward.h"

#include <fmt/core.h>

namespace vlm::models {
namespace {

struct Names {
  std::string gate, up, down;
};

Names around(const std::string& before, const std::string& after) {
  return {before + "gate" + after, before + "up" + after, before + "down" + after};
}

SwigluWeights bind_swiglu(Binder tensors, const Names& modules, const SwigluShape& shape) {
  return {tensors.linear(modules.gate, shape.hidden_width, shape.width, shape.bias),
          tensors.linear(modules.up, shape.hidden_width, shape.width, shape.bias),
          tensors.linear(modules.down, shape.width, shape.hidden_width, shape.bias), shape.gating};
}

/// In safetensors. transformers fuses the two wide matrices of some models, gates first.
SwigluWeights bind_projections(Binder tensors, const std::string& block, const SwigluShape& shape) {
  const std::string fused = block + "gate_up_proj.weight";
  if (!tensors.has(fused)) return bind_swiglu(tensors, around(block, "_proj"), shape);
  const Index hidden = shape.hidden_width;
  const kernels::WeightMatrix both = tensors.matrix(fused, {2 * hidden, shape.width});
  return {LinearWeights{both.slice_rows(0, hidden)}, LinearWeights{both.slice_rows(hidden, hidden)},
          tensors.linear(block + "down_proj", shape.width, hidden, shape.bias), shape.gating};
}

/// Tensors that each hold a matrix of every expert. If `gate` and `up` are one, gates come first.
std::vector<SwigluWeights> bind_stacks(Binder tensors, const Names& names, Index count,
                                       const SwigluShape& shape) {
  const Index hidden = shape.hidden_width;
  const Index first_up_row = names.gate == names.up ? hidden : 0;
  const auto gates = tensors.stack(names.gate, count, first_up_row + hidden, shape.width);
  const auto ups = tensors.stack(names.up, count, first_up_row + hidden, shape.width);
  const auto downs = tensors.stack(names.down, count, shape.width, hidden);
  std::vector<SwigluWeights> experts;
  experts.reserve(count);
  for (Index index = 0; index < count; ++index) {
    experts.push_back({{gates[index].slice_rows(0, hidden)},
                       {ups[index].slice_rows(first_up_row, hidden)},
                       {downs[index]},
                       shape.gating});
  }
  return experts;
}

}  // namespace

SwigluWeights bind_dense_swiglu(const Binder& tensors, const std::string& block,
                                const SwigluShape& shape) {
  const Binder dense = tensors.as(TensorRole::DenseFfn);
  if (tensors.is_gguf()) return bind_swiglu(dense, around(block + "ffn_", ""), shape);
  return bind_projections(dense, block, shape);
}

SwigluWeights bind_shared_experts(const Binder& tensors, const std::string& block,
                                  const SwigluShape& shape) {
  const Binder shared = tensors.as(TensorRole::MoeShared);
  if (tensors.is_gguf()) return bind_swiglu(shared, around(block + "ffn_", "_shexp"), shape);
  const bool singular = tensors.has(block + "shared_expert.gate_proj.weight");  // As in Qwen.
  return bind_projections(shared, block + (singular ? "shared_expert." : "shared_experts."), shape);
}

std::vector<SwigluWeights> bind_routed_experts(const Binder& tensors, const std::string& block,
                                               Index count, const SwigluShape& shape) {
  const Binder routed = tensors.as(TensorRole::MoeExpert);
  if (tensors.is_gguf()) {
    Names names = around(block + "ffn_", "_exps.weight");
    const std::string fused = block + "ffn_gate_up_exps.weight";
    if (tensors.has(fused)) names.gate = names.up = fused;
    return bind_stacks(routed, names, count, shape);
  }
  // transformers stacks them in memory, and MLX on disk too.
  if (const std::string fused = block + "experts.gate_up_proj"; tensors.has(fused)) {
    return bind_stacks(routed, {fused, fused, block + "experts.down_proj"}, count, shape);
  }
  if (const Names names = around(block + "switch_mlp.", "_proj.weight"); tensors.has(names.gate)) {
    return bind_stacks(routed, names, count, shape);
  }
  const bool numbered = tensors.has(block + "experts.0.w1.weight");
  std::vector<SwigluWeights> experts;
  for (Index index = 0; index < count; ++index) {
    const std::string expert = fmt::format("{}experts.{}.", block, index);
    const Names modules =
        numbered ? Names{expert + "w1", expert + "w3", expert + "w2"} : around(expert, "_proj");
    experts.push_back(bind_swiglu(routed, modules, shape));
  }
  return experts;
}

}  // namespace vlm::models
