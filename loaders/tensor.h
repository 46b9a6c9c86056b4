#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "kernels/formats/weights.h"

namespace vlm::loaders {

/// How several stored tensors, such as codes, scales and zero points, make up one.
class Assembly {
 public:
  virtual ~Assembly() = default;

  /// Such as "GPTQ4".
  virtual std::string type_name() const = 0;
  virtual Index stored_bytes() const = 0;
  /// Matrix `index` of a stack, or the only one. It lasts as long as the Assembly.
  virtual kernels::WeightMatrix matrix(Index index) const = 0;
};

/// A tensor inside mapped files, at any alignment. A quantized module `P`, whatever its method, is
/// the one tensor `P.weight`, with the shape that it had before it was quantized.
struct Tensor {
  std::string name;
  kernels::WeightFormat format = kernels::WeightFormat::F32;
  std::vector<Index> shape;  ///< In PyTorch's order: the last dimension varies fastest.
  std::span<const std::byte> bytes;
  std::shared_ptr<const Assembly> assembly;  ///< If set, it takes the place of format and bytes.

  std::string type_name() const;
  /// With its scales and zero points.
  Index stored_bytes() const;

  /// The first dimension gives the rows and the rest the columns; a vector is one row.
  /// Throws if the values of scales or zero points, which opening does not read, are impossible.
  kernels::WeightMatrix matrix() const;
  /// One matrix of a stack, such as experts, whose shape is [matrices, rows, columns].
  kernels::WeightMatrix matrix(Index index) const;
  /// Its values in order. Throws unless its type is I64.
  std::vector<std::int64_t> integers() const;
};

/// A tensor of type I64, such as a table of tokens. It is no matrix.
Tensor integer_tensor(std::string name, std::vector<Index> shape, std::span<const std::byte> bytes);

/// The format with a name such as "Q4_K", if kernels read it.
std::optional<kernels::WeightFormat> find_weight_format(std::string_view name);

/// The product of the lengths, or nothing if no file could hold that many.
std::optional<Index> count_elements(std::span<const Index> shape);

bool is_all_zero(std::span<const std::byte> bytes);

/// The bytes that a tensor takes, or nothing if no file could hold it. Rows must be whole blocks.
std::optional<Index> tensor_bytes(kernels::WeightFormat format, std::span<const Index> shape);

}  // namespace vlm::loaders
