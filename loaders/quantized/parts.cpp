#include "loaders/quantized/parts.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "loaders/damage.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

/// bitsandbytes names its parts `P.weight.absmax` and so on, so a leaf may have dots.
std::string_view prefix_of(std::string_view name) {
  const std::size_t weight = name.rfind(".weight.");
  return name.substr(0, (weight != std::string_view::npos ? weight : name.rfind('.')) + 1);
}

}  // namespace

Inventory::Inventory(std::span<const StoredTensor> tensors, std::string source)
    : tensors_(tensors),
      source_(std::move(source)),
      slots_(std::bit_ceil(4 * tensors.size() + 1)),
      used_(tensors.size()) {
  for (const StoredTensor& tensor : tensors) {
    const StoredTensor*& slot = slots_[slot_of(tensor.name)];
    if (slot != nullptr) fail_damaged(source_, "it has tensor {} twice", quote(tensor.name));
    slot = &tensor;
  }
}

const StoredTensor* Inventory::find(std::string_view name) const { return slots_[slot_of(name)]; }

std::size_t Inventory::slot_of(std::string_view name) const {
  for (std::size_t slot = std::hash<std::string_view>()(name);; ++slot) {
    slot &= slots_.size() - 1;
    if (slots_[slot] == nullptr || slots_[slot]->name == name) return slot;
  }
}

Parts::Parts(Inventory& inventory, const StoredTensor& first)
    : inventory_(inventory), first_(first), prefix_(prefix_of(first.name)) {}

const StoredTensor* Parts::find(std::string_view leaf) const {
  return leaf == this->leaf() ? &first_ : inventory_.find(std::string(prefix_).append(leaf));
}

const StoredTensor* Parts::take_if_present(std::string_view leaf, Dtypes types) {
  const StoredTensor* part = find(leaf);
  if (part == nullptr) return nullptr;
  if (types.size() > 0 && std::ranges::count(types, part->kind()) == 0) {
    fail_unsupported(fmt::format("has its {} in the type {}", quote(leaf), part->dtype->name));
  }
  inventory_.use(*part);
  bytes_ += std::ssize(part->bytes);
  return part;
}

const StoredTensor& Parts::take(std::string_view leaf, Dtypes types) {
  const StoredTensor* part = take_if_present(leaf, types);
  if (part == nullptr) fail_contradiction(fmt::format("lacks its {}", quote(leaf)));
  return *part;
}

void Parts::require_shape(const StoredTensor& part, const std::vector<Index>& shape) const {
  if (part.shape != shape) fail_misfit(part);
}

void Parts::require_count(const StoredTensor& part, Index count) const {
  if (part.count() != count) fail_misfit(part);
}

void Parts::require_matrix(const StoredTensor& part, std::size_t most) const {
  if (part.shape.size() < 2 || part.shape.size() > most || part.bytes.empty()) fail_misfit(part);
}

void Parts::fail_misfit(const StoredTensor& part) const {
  fail_contradiction(fmt::format("has its {} in the shape [{}]",
                                 quote(std::string_view(part.name).substr(prefix_.size())),
                                 comma_list(part.shape, std::identity())));
}

void Parts::fail_contradiction(std::string_view what) const {
  fail(ErrorCode::BadModel,
       "{}: the quantization config contradicts the tensors: {} {}; use a sound copy of the model",
       inventory_.source(), quote(module()), what);
}

void Parts::fail_unsupported(std::string_view what) const {
  fail(ErrorCode::Unsupported,
       "{}: {} {}, which is not supported; use another quantization of the model",
       inventory_.source(), quote(module()), what);
}

kernels::Grid scale_grid(const StoredTensor& scales, Index row_stride, Index group_stride) {
  const auto type = [&] {
    switch (scales.kind()) {
      case Dtype::F32: return kernels::EntryType::F32;
      case Dtype::F16: return kernels::EntryType::F16;
      case Dtype::BF16: return kernels::EntryType::BF16;
      case Dtype::E4M3: return kernels::EntryType::E4M3;
      default: return kernels::EntryType::E8M0;
    }
  };
  return {scales.bytes, type(), row_stride, group_stride};
}

}  // namespace vlm::loaders
