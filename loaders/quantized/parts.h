#pragma once

#include <fmt/core.h>

#include <cstring>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "kernels/formats/split.h"
#include "loaders/safetensors/stored_tensor.h"

namespace vlm::loaders {

/// A checkpoint's stored tensors by name, and which of them have gone into a quantized module.
class Inventory {
 public:
  /// Throws if a name comes twice. `source` names the checkpoint in errors.
  Inventory(std::span<const StoredTensor> tensors, std::string source);

  const StoredTensor* find(std::string_view name) const;
  bool is_used(const StoredTensor& tensor) const { return used_[&tensor - tensors_.data()]; }
  void use(const StoredTensor& tensor) { used_[&tensor - tensors_.data()] = true; }
  const std::string& source() const { return source_; }

 private:
  /// The slot that has `name`, or the empty one where it would go.
  std::size_t slot_of(std::string_view name) const;

  std::span<const StoredTensor> tensors_;
  std::string source_;
  /// Open addressing: with 100,000 tensors, a node for each would be much of the time to open.
  std::vector<const StoredTensor*> slots_;
  std::vector<bool> used_;
};

using Dtypes = std::initializer_list<Dtype>;

/// The stored tensors that may make up a quantized one: those whose names differ from that of
/// `first()` only after the module's name, in what is here called the leaf.
class Parts {
 public:
  Parts(Inventory& inventory, const StoredTensor& first);

  const StoredTensor& first() const { return first_; }
  std::string_view leaf() const { return std::string_view(first_.name).substr(prefix_.size()); }
  /// With its final dot.
  std::string_view prefix() const { return prefix_; }
  std::string_view module() const { return prefix_.substr(0, prefix_.size() - 1); }
  /// Of the parts that were taken.
  Index bytes() const { return bytes_; }

  bool has(std::string_view leaf) const { return find(leaf) != nullptr; }
  /// These count the part as used, and refuse one of another type. No types stand for any.
  const StoredTensor* take_if_present(std::string_view leaf, Dtypes types = {});
  const StoredTensor& take(std::string_view leaf, Dtypes types = {});

  void require_shape(const StoredTensor& part, const std::vector<Index>& shape) const;
  void require_count(const StoredTensor& part, Index count) const;
  /// It has from two to `most` dimensions, and none is empty.
  void require_matrix(const StoredTensor& part, std::size_t most = 2) const;

  /// The part's shape is not one that the config allows.
  [[noreturn]] void fail_misfit(const StoredTensor& part) const;
  /// These finish a sentence that starts with the module's name.
  [[noreturn]] void fail_contradiction(std::string_view what) const;
  [[noreturn]] void fail_unsupported(std::string_view what) const;

 private:
  const StoredTensor* find(std::string_view leaf) const;

  Inventory& inventory_;
  const StoredTensor& first_;
  std::string_view prefix_;
  Index bytes_ = 0;
};

inline constexpr Dtypes kFloats = {Dtype::F32, Dtype::F16, Dtype::BF16};

/// Entry `index` of a stored array, which may lie at any alignment.
template <class T>
T read_entry(std::span<const std::byte> bytes, Index index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

/// A grid of scales. Bytes stand for powers of two.
kernels::Grid scale_grid(const StoredTensor& scales, Index row_stride, Index group_stride);

}  // namespace vlm::loaders
