#include "loaders/safetensors/plain.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "loaders/damage.h"

namespace vlm::loaders {
namespace {

class Unreadable final : public Assembly {
 public:
  explicit Unreadable(StoredTensor stored) : stored_(std::move(stored)) {}

  std::string type_name() const override { return std::string(stored_.dtype->name); }
  Index stored_bytes() const override { return std::ssize(stored_.bytes); }
  kernels::WeightMatrix matrix(Index /*index*/) const override {
    fail_unsupported_type("the model", stored_.name, stored_.dtype->name);
  }

 private:
  StoredTensor stored_;
};

/// A copy of a convolution's [outputs, places..., channels] as [outputs, channels, places...].
class ChannelsFirst final : public Assembly {
 public:
  explicit ChannelsFirst(Tensor stored) : stored_(std::move(stored)) {}

  std::string type_name() const override { return stored_.type_name(); }
  Index stored_bytes() const override { return stored_.stored_bytes(); }
  kernels::WeightMatrix matrix(Index /*index*/) const override {
    kernels::WeightMatrix matrix = stored_.matrix();
    std::call_once(copied_, [&] { copy(matrix); });
    matrix.data = copy_.data();
    matrix.mapped = false;
    return matrix;
  }

 private:
  void copy(const kernels::WeightMatrix& from) const {
    const Index size = kernels::stored_bytes(from.format, 1);
    const Index channels = stored_.shape.back();
    const Index places = from.cols / channels;
    copy_.resize(stored_.bytes.size());
    for (Index row = 0; row < from.rows; ++row) {
      for (Index col = 0; col < from.cols; ++col) {
        const Index moved = col % channels * places + col / channels;
        std::memcpy(&copy_[(row * from.cols + moved) * size],
                    from.data + (row * from.cols + col) * size, size);
      }
    }
  }

  Tensor stored_;
  mutable std::once_flag copied_;
  mutable std::vector<std::byte> copy_;
};

}  // namespace

Tensor plain_tensor(StoredTensor stored) {
  if (stored.is_float()) {
    const auto format = find_weight_format(stored.dtype->name).value_or(kernels::WeightFormat::F32);
    return {std::move(stored.name), format, std::move(stored.shape), stored.bytes};
  }
  if (stored.kind() == Dtype::I64) {
    return integer_tensor(std::move(stored.name), std::move(stored.shape), stored.bytes);
  }
  Tensor tensor{.name = stored.name, .shape = stored.shape};
  tensor.assembly = std::make_shared<Unreadable>(std::move(stored));
  return tensor;
}

Tensor plain_mlx_tensor(StoredTensor stored) {
  Tensor tensor = plain_tensor(std::move(stored));
  std::vector<Index>& shape = tensor.shape;
  if (tensor.bytes.empty() || !tensor.name.ends_with(".weight")) return tensor;
  // With one channel, as in a depthwise convolution, the bytes are in order already.
  const bool is_depthwise = shape.size() == 3 && shape.back() == 1;
  if (shape.size() > 3) tensor.assembly = std::make_shared<ChannelsFirst>(tensor);
  if (shape.size() > 3 || is_depthwise)
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return tensor;
}

}  // namespace vlm::loaders
