#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loaders/checkpoint.h"
#include "models/layers/weights.h"
#include "models/tensor_role.h"

namespace vlm::models {

enum class Bias { None, Required, IfPresent };

/// Hands a checkpoint's tensors to layers. It checks each one's shape, and that none is left over.
/// Copies share one record of what is bound.
class Binder {
 public:
  explicit Binder(const loaders::Checkpoint& checkpoint);

  /// A copy that gives `role` to the tensors that it takes. Taken without one, they are left over.
  Binder as(TensorRole role) const;
  /// A copy for tensors that are checked, but that no answer reads.
  Binder idle() const;

  const loaders::Checkpoint& checkpoint() const { return checkpoint_; }
  bool is_gguf() const { return checkpoint_.container() == loaders::Container::Gguf; }
  bool has(const std::string& name) const { return checkpoint_.find_tensor(name) != nullptr; }
  /// Whether any tensor's name starts with `prefix`.
  bool has_any(std::string_view prefix) const { return !starting_with(prefix).empty(); }

  /// One length of a tensor of `rank` dimensions, for sizes that only the tensors tell.
  Index length(const std::string& name, Index rank, Index axis) const;

  /// The first dimension gives the rows, and the rest the columns.
  kernels::WeightMatrix matrix(const std::string& name, const std::vector<Index>& shape);
  std::vector<float> vector(const std::string& name, Index size);
  /// A small tensor's values in order. Files differ in their dimensions of length 1, so those are
  /// not compared.
  std::vector<float> values(const std::string& name, const std::vector<Index>& shape);
  /// One row, which may be stored as a vector.
  kernels::WeightMatrix row(const std::string& name, Index cols);
  /// The matrices of a tensor whose shape is [count, rows, cols].
  std::vector<kernels::WeightMatrix> stack(const std::string& name, Index count, Index rows,
                                           Index cols);

  /// These take a module's name, which ".weight" and ".bias" follow.
  LinearWeights linear(const std::string& module, Index outputs, Index inputs, Bias bias);
  RmsNormWeights rms_norm(const std::string& module, Index size, float epsilon);
  /// One that multiplies by 1 + w. Converters to GGUF and to MLX have added the 1 already.
  RmsNormWeights centred_rms_norm(const std::string& module, Index size, float epsilon);
  LayerNormWeights layer_norm(const std::string& module, Index size, float epsilon);

  /// Accounts for a tensor that is known and not needed. It may be absent.
  void ignore(const std::string& name);
  /// The same for all whose names start with `prefix`.
  void ignore_all(std::string_view prefix);

  /// The use of each of the checkpoint's tensors, in their order. Throws if one has no role:
  /// running without it would give wrong answers.
  std::vector<TensorUse> finish() const;

 private:
  std::span<const loaders::Tensor> starting_with(std::string_view prefix) const;
  const loaders::Tensor& find(const std::string& name) const;
  const loaders::Tensor& take(const std::string& name, const std::vector<Index>& shape);
  void record(const loaders::Tensor& tensor, bool runs);
  [[noreturn]] void fail_shape(const loaders::Tensor& tensor,
                               const std::vector<Index>& shape) const;

  const loaders::Checkpoint& checkpoint_;
  std::shared_ptr<std::vector<std::optional<TensorUse>>> uses_;
  std::optional<TensorRole> role_;
  bool runs_ = true;
};

}  // namespace vlm::models
