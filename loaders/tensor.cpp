#include "loaders/tensor.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "loaders/damage.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

class Integers final : public Assembly {
 public:
  Integers(std::string name, std::span<const std::byte> bytes)
      : name_(std::move(name)), bytes_(bytes) {}

  std::string type_name() const override { return "I64"; }
  Index stored_bytes() const override { return std::ssize(bytes_); }
  kernels::WeightMatrix matrix(Index /*index*/) const override {
    fail_unsupported_type("the model", name_, type_name());
  }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::string name_;
  std::span<const std::byte> bytes_;
};

}  // namespace

std::string Tensor::type_name() const {
  return assembly ? assembly->type_name() : std::string(kernels::info(format).name);
}

Index Tensor::stored_bytes() const {
  return assembly ? assembly->stored_bytes() : std::ssize(bytes);
}

kernels::WeightMatrix Tensor::matrix() const {
  if (assembly && shape.size() == 3) {
    fail(ErrorCode::Unsupported,
         "tensor {} is a stack of {} matrices, which is not supported in its place; use a model "
         "that leaves it unquantized",
         quote(name), type_name());
  }
  if (assembly) return assembly->matrix(0);
  const bool has_rows = shape.size() > 1;
  const Index cols =
      std::accumulate(shape.begin() + (has_rows ? 1 : 0), shape.end(), Index{1}, std::multiplies());
  return {format, bytes.data(), has_rows ? shape.front() : 1, cols, /*mapped=*/true};
}

kernels::WeightMatrix Tensor::matrix(Index index) const {
  if (assembly) return assembly->matrix(index);
  const kernels::WeightMatrix all{format, bytes.data(), shape[0] * shape[1], shape[2],
                                  /*mapped=*/true};
  return all.slice_rows(index * shape[1], shape[1]);
}

std::vector<std::int64_t> Tensor::integers() const {
  const auto* stored = dynamic_cast<const Integers*>(assembly.get());
  if (stored == nullptr) fail_unsupported_type("the model", name, type_name());
  std::vector<std::int64_t> values(stored->bytes().size() / sizeof(std::int64_t));
  std::ranges::copy(stored->bytes(), std::as_writable_bytes(std::span(values)).begin());
  return values;
}

Tensor integer_tensor(std::string name, std::vector<Index> shape,
                      std::span<const std::byte> bytes) {
  auto assembly = std::make_shared<Integers>(name, bytes);
  return {.name = std::move(name), .shape = std::move(shape), .assembly = std::move(assembly)};
}

std::optional<kernels::WeightFormat> find_weight_format(std::string_view name) {
  for (std::size_t index = 0; index < kernels::kWeightFormats.size(); ++index) {
    if (kernels::kWeightFormats[index].name == name)
      return static_cast<kernels::WeightFormat>(index);
  }
  return std::nullopt;
}

std::optional<Index> count_elements(std::span<const Index> shape) {
  constexpr Index kMostElements = Index{1} << 56;
  Index count = 1;
  for (const Index length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, length, &count) || count > kMostElements) {
      return std::nullopt;
    }
  }
  return count;
}

bool is_all_zero(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{}; });
}

std::optional<Index> tensor_bytes(kernels::WeightFormat format, std::span<const Index> shape) {
  const std::optional<Index> weights = count_elements(shape);
  return weights ? std::optional(kernels::stored_bytes(format, *weights)) : std::nullopt;
}

}  // namespace vlm::loaders
