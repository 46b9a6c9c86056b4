#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/inspection/quantization_config.h"
#include "kernels/options.h"
#include "models/model.h"
#include "vlm/checkpoint.h"

namespace vlm::engine {

/// A model as checkpoint.h describes it. Its structs point into it, so it cannot move.
class Inspection {
 public:
  /// `projector` may be empty.
  Inspection(const std::string& name, const std::filesystem::path& projector);
  Inspection(const Inspection&) = delete;
  Inspection& operator=(const Inspection&) = delete;

  const vlm_model_info& info() const { return info_; }
  std::span<const vlm_layer_info> layers() const { return layers_; }
  std::span<const vlm_tensor_info> tensors() const { return tensors_; }
  const loaders::Metadata& metadata() const { return checkpoint().metadata(); }
  vlm_memory_estimate estimate(Index context, kernels::CacheFormat format) const;

 private:
  const loaders::Checkpoint& checkpoint() const;
  /// Notes why `step` failed, if it does.
  void attempt(FunctionRef<void()> step);
  void describe_bound(const models::Model& model);
  void describe_unbound();
  /// With no `uses`, the roles are unknown.
  void list_tensors(const loaders::Checkpoint& file, std::span<const models::TensorUse> uses);
  /// The share of routed experts that a token reads.
  double share_of_experts() const;
  const char* keep(std::string text) { return strings_.insert(std::move(text)).first->c_str(); }

  /// One of these is set.
  std::optional<models::Model> model_;
  std::optional<loaders::Checkpoint> unbound_;

  std::set<std::string> strings_;
  std::vector<const char*> missing_;
  std::vector<const char*> warnings_;
  vlm_quantization_config quantization_;
  std::vector<vlm_layer_info> layers_;
  std::vector<vlm_tensor_info> tensors_;
  vlm_model_info info_{};
};

}  // namespace vlm::engine
