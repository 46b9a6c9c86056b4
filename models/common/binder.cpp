#include "models/common/binder.h"

#include <functional>
#include <numeric>

#include "base/error.h"
#include "loaders/text.h"
#include "models/common/settings.h"

namespace vlm::models {
namespace {

std::string describe(const std::vector<Index>& shape) {
  return "[" + loaders::comma_list(shape, std::identity()) + "]";
}

}  // namespace

const loaders::Tensor& Binder::find(const std::string& name) const {
  const loaders::Tensor* tensor = checkpoint_.find_tensor(name);
  if (tensor == nullptr) {
    fail(ErrorCode::BadModel, "{} lacks the tensor {:?}; use a complete copy of the model",
         checkpoint_.path().string(), name);
  }
  return *tensor;
}

const loaders::Tensor& Binder::take(const std::string& name, const std::vector<Index>& shape) {
  const loaders::Tensor& tensor = find(name);
  if (tensor.shape != shape) {
    fail(ErrorCode::BadModel,
         "{}: tensor {:?} has the shape {} where the model needs {}; use a sound copy of the model",
         checkpoint_.path().string(), name, describe(tensor.shape), describe(shape));
  }
  bound_.insert(&tensor);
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
  const loaders::Tensor& tensor = take(name, shape);
  const Index cols = std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
  return {tensor.format, tensor.bytes.data(), shape.front(), cols, /*mapped=*/true};
}

std::vector<float> Binder::vector(const std::string& name, Index size) {
  const loaders::Tensor& tensor = take(name, {size});
  return kernels::to_floats({tensor.format, tensor.bytes.data(), 1, size});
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

LayerNormWeights Binder::layer_norm(const std::string& module, Index size, float epsilon) {
  return {vector(module + ".weight", size), vector(module + ".bias", size), epsilon};
}

void Binder::finish() const {
  for (const loaders::Tensor& tensor : checkpoint_.tensors()) {
    if (bound_.contains(&tensor)) continue;
    fail(ErrorCode::Unsupported,
         "{}: tensor {} has no place in this architecture; this variant of the model is not "
         "supported",
         checkpoint_.path().string(), loaders::quote(tensor.name));
  }
}

}  // namespace vlm::models
