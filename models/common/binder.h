#pragma once

#include <set>
#include <string>
#include <vector>

#include "loaders/checkpoint.h"
#include "models/layers/weights.h"

namespace vlm::models {

enum class Bias { None, Required, IfPresent };

/// Hands a checkpoint's tensors to layers. It checks each one's shape, and that none is left over.
class Binder {
 public:
  explicit Binder(const loaders::Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  const loaders::Checkpoint& checkpoint() const { return checkpoint_; }
  bool is_gguf() const { return checkpoint_.container() == loaders::Container::Gguf; }
  bool has(const std::string& name) const { return checkpoint_.find_tensor(name) != nullptr; }

  /// One length of a tensor of `rank` dimensions, for sizes that only the tensors tell.
  Index length(const std::string& name, Index rank, Index axis) const;

  /// The first dimension gives the rows, and the rest the columns.
  kernels::WeightMatrix matrix(const std::string& name, const std::vector<Index>& shape);
  std::vector<float> vector(const std::string& name, Index size);

  /// These take a module's name, which ".weight" and ".bias" follow.
  LinearWeights linear(const std::string& module, Index outputs, Index inputs, Bias bias);
  RmsNormWeights rms_norm(const std::string& module, Index size, float epsilon);
  LayerNormWeights layer_norm(const std::string& module, Index size, float epsilon);

  /// Accounts for a tensor that is known and not needed. It may be absent.
  void ignore(const std::string& name) { bound_.insert(checkpoint_.find_tensor(name)); }

  /// Throws if a tensor is unaccounted for: running without it would give wrong answers.
  void finish() const;

 private:
  const loaders::Tensor& find(const std::string& name) const;
  const loaders::Tensor& take(const std::string& name, const std::vector<Index>& shape);

  const loaders::Checkpoint& checkpoint_;
  std::set<const loaders::Tensor*> bound_;
};

}  // namespace vlm::models
