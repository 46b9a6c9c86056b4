#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "loaders/metadata.h"
#include "loaders/quantized/config.h"

/// Each method's reading of its config, and what they share.
namespace vlm::loaders {

/// `beside` is quantize_config.json, which may say what config.json leaves out.
QuantizationConfig read_gptq_config(const Metadata& keys, const Metadata& beside);
QuantizationConfig read_auto_round_config(const Metadata& keys);
QuantizationConfig read_awq_config(const Metadata& keys);
QuantizationConfig read_bitsandbytes_config(const Metadata& keys);
QuantizationConfig read_fp8_config(const Metadata& keys, Method method);
QuantizationConfig read_mxfp4_config(const Metadata& keys);
QuantizationConfig read_modelopt_config(const Metadata& outer);
QuantizationConfig read_compressed_tensors_config(const Metadata& keys);
QuantizationConfig read_mlx_config(const Metadata& keys);

using Names = std::initializer_list<std::string_view>;

/// The value of the first of several spellings that is present.
template <class T>
std::optional<T> find_any(const Metadata& keys, Names spellings) {
  for (const std::string_view key : spellings) {
    if (keys.contains(key)) return keys.get<T>(key);
  }
  return std::nullopt;
}

/// These throw Unsupported for any other value. Case does not matter, and the result has none.
std::string require_one_of(const Metadata& keys, std::string_view what, std::string_view value,
                           Names known);
int require_bits(const Metadata& keys, std::int64_t bits, std::initializer_list<int> known);

Index require_group_size(const Metadata& keys, std::int64_t size);

/// The same scheme, with a scale for each block of [rows, columns] if `key` gives that.
Scheme with_blocks(Scheme scheme, const Metadata& keys, std::string_view key);

/// The scheme of a type whose name says everything: fp8, mxfp8, mxfp4 or nvfp4.
Scheme float_scheme(std::string_view type);

/// Unless it is there already.
void add_scheme(QuantizationConfig& config, Scheme scheme);

/// The lists under all of `names`.
SkipList read_skip_list(const Metadata& keys, Names names, Matching matching);

}  // namespace vlm::loaders
