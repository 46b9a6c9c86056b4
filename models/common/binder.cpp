#include "models/common/binder.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "loaders/text.h"
#include "models/common/settings.h"

namespace vlm::models {
namespace {

std::string describe(const std::vector<Index>& shape) {
  return "[" + loaders::comma_list(shape, std::identity()) + "]";
}

std::vector<Index> squeezed(std::vector<Index> shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

Binder::Binder(const loaders::Checkpoint& checkpoint)
    : checkpoint_(checkpoint),
      uses_(std::make_shared<std::vector<std::optional<TensorUse>>>(checkpoint.tensors().size())) {}

Binder Binder::as(TensorRole role) const {
  Binder copy = *this;
  copy.role_ = role;
  return copy;
}

Binder Binder::idle() const {
  Binder copy = *this;
  copy.runs_ = false;
  return copy;
}

std::span<const loaders::Tensor> Binder::starting_with(std::string_view prefix) const {
  const auto start = [&](const loaders::Tensor& tensor) {
    return std::string_view(tensor.name).substr(0, prefix.size());
  };
  const std::span tensors = checkpoint_.tensors();
  return {std::ranges::lower_bound(tensors, prefix, {}, start),
          std::ranges::upper_bound(tensors, prefix, {}, start)};
}

const loaders::Tensor& Binder::find(const std::string& name) const {
  const loaders::Tensor* tensor = checkpoint_.find_tensor(name);
  if (tensor == nullptr) {
    fail(ErrorCode::BadModel, "{} lacks the tensor {:?}; use a complete copy of the model",
         checkpoint_.path().string(), name);
  }
  return *tensor;
}

void Binder::fail_shape(const loaders::Tensor& tensor, const std::vector<Index>& shape) const {
  fail(ErrorCode::BadModel,
       "{}: tensor {:?} has the shape {} where the model needs {}; use a sound copy of the model",
       checkpoint_.path().string(), tensor.name, describe(tensor.shape), describe(shape));
}

void Binder::record(const loaders::Tensor& tensor, bool runs) {
  if (role_) (*uses_)[&tensor - checkpoint_.tensors().data()] = TensorUse{*role_, runs};
}

const loaders::Tensor& Binder::take(const std::string& name, const std::vector<Index>& shape) {
  const loaders::Tensor& tensor = find(name);
  if (tensor.shape != shape) fail_shape(tensor, shape);
  record(tensor, runs_);
  // Some quantizers give every module a bias of zeros.
  if (name.ends_with(".weight")) {
    const loaders::Tensor* bias =
        checkpoint_.find_tensor(name.substr(0, name.rfind('.')) + ".bias");
    if (bias != nullptr && checkpoint_.is_filler(*bias)) record(*bias, false);
  }
  return tensor;
}

Index Binder::length(const std::string& name, Index rank, Index axis) const {
  const std::vector<Index>& shape = find(name).shape;
  if (std::ssize(shape) != rank || shape[axis] < 1 || shape[axis] > kMaxCount) {
    fail(ErrorCode::BadModel,
         "{}: tensor {:?} cannot have the shape {}; use a sound copy of the model",
         checkpoint_.path().string(), name, describe(shape));
  }
  return shape[axis];
}

kernels::WeightMatrix Binder::matrix(const std::string& name, const std::vector<Index>& shape) {
  return take(name, shape).matrix();
}

kernels::WeightMatrix Binder::row(const std::string& name, Index cols) {
  return find(name).shape.size() == 1 ? matrix(name, {cols}) : matrix(name, {1, cols});
}

std::vector<kernels::WeightMatrix> Binder::stack(const std::string& name, Index count, Index rows,
                                                 Index cols) {
  const loaders::Tensor& tensor = take(name, {count, rows, cols});
  std::vector<kernels::WeightMatrix> matrices;
  matrices.reserve(count);
  for (Index index = 0; index < count; ++index) matrices.push_back(tensor.matrix(index));
  return matrices;
}

std::vector<float> Binder::vector(const std::string& name, Index size) {
  return kernels::to_floats(take(name, {size}).matrix());
}

std::vector<float> Binder::values(const std::string& name, const std::vector<Index>& shape) {
  const loaders::Tensor& tensor = find(name);
  if (squeezed(tensor.shape) != squeezed(shape)) fail_shape(tensor, shape);
  record(tensor, runs_);
  return kernels::to_floats(tensor.matrix());
}

LinearWeights Binder::linear(const std::string& module, Index outputs, Index inputs, Bias bias) {
  LinearWeights weights{matrix(module + ".weight", {outputs, inputs})};
  if (bias == Bias::Required || (bias == Bias::IfPresent && has(module + ".bias"))) {
    weights.bias = vector(module + ".bias", outputs);
  }
  return weights;
}

RmsNormWeights Binder::rms_norm(const std::string& module, Index size, float epsilon) {
  return {vector(module + ".weight", size), epsilon};
}

RmsNormWeights Binder::centred_rms_norm(const std::string& module, Index size, float epsilon) {
  RmsNormWeights norm = rms_norm(module, size, epsilon);
  if (is_gguf() || checkpoint_.is_mlx()) return norm;
  for (float& gain : norm.gain) gain += 1;
  return norm;
}

LayerNormWeights Binder::layer_norm(const std::string& module, Index size, float epsilon) {
  return {vector(module + ".weight", size), vector(module + ".bias", size), epsilon};
}

void Binder::ignore(const std::string& name) {
  if (const loaders::Tensor* tensor = checkpoint_.find_tensor(name)) record(*tensor, false);
}

void Binder::ignore_all(std::string_view prefix) {
  for (const loaders::Tensor& tensor : starting_with(prefix)) record(tensor, false);
}

std::vector<TensorUse> Binder::finish() const {
  std::vector<TensorUse> uses;
  for (const std::optional<TensorUse>& use : *uses_) {
    if (!use) {
      fail(ErrorCode::Unsupported,
           "{}: tensor {} has no role in this architecture; this variant of the model is not "
           "supported",
           checkpoint_.path().string(), loaders::quote(checkpoint_.tensors()[uses.size()].name));
    }
    uses.push_back(*use);
  }
  return uses;
}

}  // namespace vlm::models
