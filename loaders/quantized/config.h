#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "loaders/metadata.h"
#include "loaders/quantized/skip_list.h"

namespace vlm::loaders {

enum class Method : std::uint8_t {
  None,
  Gguf,  ///< It has no config: each tensor names its own type.
  Gptq,
  Awq,
  BitsAndBytes,
  Fp8,
  Mxfp8,
  Mxfp4,
  CompressedTensors,
  ModelOpt,
  Mlx,
};

/// In the order of Method.
inline constexpr std::array<std::string_view, 11> kMethodNames{
    "none",     "gguf",         "gptq",
    "awq",      "bitsandbytes", "fp8",
    "mxfp8",    "mxfp4",        "compressed-tensors",
    "modelopt", "mlx"};

constexpr std::string_view name_of(Method method) {
  return kMethodNames[static_cast<std::size_t>(method)];
}

/// How a stored zero point gives the one that is subtracted from codes.
enum class ZerosConvention : std::uint8_t {
  None,
  AsStored,
  MinusOne,         ///< Each field lacks 1, modulo its range.
  MinusOneInWords,  ///< The 1s were subtracted from whole words, so fields borrowed from the next.
  Offsets,          ///< There are none: a float is added after scaling.
};

/// The group size of a scale that serves whole rows.
inline constexpr Index kWholeRow = -1;

/// One way in which a config says that modules are quantized.
struct Scheme {
  std::string type;  ///< int, nf4, fp4, fp8, mxfp8, mxfp4 or nvfp4.
  int bits = 0;
  Index group_size = kWholeRow;
  Index block_rows = 1;  ///< The rows that share a scale.
  bool symmetric = true;

  Index group_cols(Index cols) const { return group_size == kWholeRow ? cols : group_size; }
  Index groups(Index cols) const { return ceil_div(cols, group_cols(cols)); }
  bool operator==(const Scheme&) const = default;
};

/// What a checkpoint says of its quantization. Its tensors decide which modules are quantized, and
/// by which of the schemes: the names in configs are often stale.
struct QuantizationConfig {
  Method method = Method::None;
  std::string source;           ///< Where it was found, for errors.
  std::vector<Scheme> schemes;  ///< The main one, then those of overrides.
  /// MLX's overrides, which shapes cannot tell apart: 4 bits by 64 look like 8 bits by 32.
  std::map<std::string, Scheme, std::less<>> scheme_of_module;
  ZerosConvention zeros = ZerosConvention::None;
  bool desc_act = false;
  bool awq_gemv = false;
  bool double_quant = false;
  std::string quant_storage;
  SkipList skip_list;
};

/// Looks in `config`, which is the folder's config.json, and then in the files that each tool
/// writes beside it. Throws Unsupported for a method or a layout that is not known.
QuantizationConfig read_quantization_config(const std::filesystem::path& folder,
                                            const Metadata& config);

}  // namespace vlm::loaders
