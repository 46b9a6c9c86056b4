#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/formats/split.h"
#include "loaders/quantized/config.h"
#include "loaders/quantized/parts.h"
#include "loaders/tensor.h"

namespace vlm::loaders {

/// A quantized matrix, or a stack of them, whose parts' types and shapes have been checked.
struct Module {
  std::string leaf = "weight";  ///< What ends the name of the tensor that it makes.
  std::string type_name;
  std::vector<Index> shape;
  /// These and the layout's grids are those of the whole stack. Each matrix has an equal share.
  std::span<const std::byte> codes;
  kernels::SplitLayout layout;
  /// Fills in what depends on the values in the parts, for one matrix of the stack. It is put off
  /// so that opening a checkpoint reads only headers. May be empty.
  std::function<void(kernels::SplitLayout& layout, Index index)> complete;
};

Tensor make_tensor(const Parts& parts, Module module);

/// Each of these returns the module that `parts.first()` identifies, if it is the part by which
/// this method's modules are known.
using ModuleReader = std::optional<Module> (*)(Parts& parts, const QuantizationConfig& config);
std::optional<Module> read_gptq(Parts& parts, const QuantizationConfig& config);
std::optional<Module> read_awq(Parts& parts, const QuantizationConfig& config);
std::optional<Module> read_bitsandbytes(Parts& parts, const QuantizationConfig& config);
std::optional<Module> read_mlx(Parts& parts, const QuantizationConfig& config);
/// compressed-tensors' integers in words, or else as read_scaled().
std::optional<Module> read_compressed_tensors(Parts& parts, const QuantizationConfig& config);
/// Bytes or nibbles under a grid of scales: FP8, MXFP8, int8, MXFP4 and NVFP4.
std::optional<Module> read_scaled(Parts& parts, const QuantizationConfig& config);

/// What a user should know about how this GPTQ module's zero points are read, if anything.
std::vector<std::string> doubts_about_zeros(const StoredTensor& zeros,
                                            const QuantizationConfig& config);

// What the readers share.

/// `part`'s shape, with other last dimensions.
std::vector<Index> stack_of(const StoredTensor& part, Index rows, Index cols);

/// The matrices in a stack, or 1.
Index stack_size(std::span<const Index> shape);

/// The layout of rows of `cols` codes of a float_scheme(), without its scales.
kernels::SplitLayout float_layout(const Scheme& scheme, Index cols);

/// Gives the module a scale for the whole matrix, for each row, or for each block of one of
/// `schemes`. Shapes alone cannot tell a block's size, since the last may be partial.
void set_scales(Module& module, const Parts& parts, const StoredTensor& scales,
                std::span<const Scheme> schemes);

/// compressed-tensors' zero points, which the module must have if no scheme is symmetric.
const StoredTensor* take_zero_points(Parts& parts, const QuantizationConfig& config, Dtypes types);

/// Gives the module a signed byte as the zero point of each of its scales.
void set_byte_zeros(Module& module, const Parts& parts, const StoredTensor& zeros,
                    const StoredTensor& scales);

/// Makes the module's factor `derive` of its entry in `scales`, which has one for each matrix or
/// one for all.
void set_global_scale(Module& module, const Parts& parts, const StoredTensor& scales,
                      float (*derive)(float));

/// Gives the layout these groups of its columns, unless they are in order. They must be the groups
/// that the columns would have in some order. `module` names them in errors.
void set_column_groups(kernels::SplitLayout& layout, std::span<const std::byte> groups,
                       std::string_view module);

/// For a module whose parts hold impossible values.
[[noreturn]] void fail_values(std::string_view module, std::string_view what);

}  // namespace vlm::loaders
