// AWQ, as AutoAWQ writes it. Its scales of channels are already folded into the layer before.

#include <algorithm>

#include "loaders/quantized/config_readers.h"
#include "loaders/quantized/module.h"

namespace vlm::loaders {
namespace {

using kernels::EntryType;

constexpr int kBits = 4;
constexpr Index kCodesInWord = 8;

/// The scheme of 4 bits that `fits`.
template <class Fits>
const Scheme& find_scheme(const Parts& parts, const QuantizationConfig& config,
                          const StoredTensor& scales, const Fits& fits) {
  for (const Scheme& scheme : config.schemes) {
    if (scheme.bits == kBits && fits(scheme)) return scheme;
  }
  parts.fail_misfit(scales);
}

Module read_gemm(const Parts& parts, const QuantizationConfig& config, const StoredTensor& codes,
                 const StoredTensor& zeros, const StoredTensor& scales) {
  const Index cols = codes.shape[0];
  const Index words = codes.shape[1];
  const Index rows = words * kCodesInWord;
  const Scheme& scheme = find_scheme(parts, config, scales, [&](const Scheme& candidate) {
    return scales.shape == std::vector{candidate.groups(cols), rows};
  });
  parts.require_shape(zeros, {scheme.groups(cols), words});
  return {.shape = {rows, cols},
          .layout = {.layout = kernels::CodeLayout::Awq,
                     .stride = words * 4,
                     .group_cols = scheme.group_cols(cols),
                     .scales = scale_grid(scales, 1, rows),
                     .zeros = {zeros.bytes, EntryType::AwqFields, 1, words}}};
}

/// The words in a row's zero points, which are padded to a size that suited a GPU kernel.
Index padded_words(const Scheme& scheme, Index cols) {
  const Index multiple = std::clamp<Index>(128 / scheme.group_cols(cols), 1, 4);
  return round_up(ceil_div(scheme.groups(cols), kCodesInWord), multiple);
}

Module read_gemv(const Parts& parts, const QuantizationConfig& config, const StoredTensor& codes,
                 const StoredTensor& zeros, const StoredTensor& scales) {
  const Index rows = codes.shape[0];
  const Index cols = codes.shape[1] * kCodesInWord;
  const Scheme& scheme = find_scheme(parts, config, scales, [&](const Scheme& candidate) {
    return scales.shape == std::vector{rows, padded_words(candidate, cols) * kCodesInWord};
  });
  const Index words = padded_words(scheme, cols);
  parts.require_shape(zeros, {rows, words});
  return {.shape = {rows, cols},
          .layout = {.stride = cols / 2,
                     .group_cols = scheme.group_cols(cols),
                     .scales = scale_grid(scales, words * kCodesInWord, 1),
                     .zeros = {zeros.bytes, EntryType::FieldsOfGroups, words, 1}}};
}

}  // namespace

QuantizationConfig read_awq_config(const Metadata& keys) {
  const auto number = [&](Names spellings, std::int64_t otherwise) {
    return find_any<std::int64_t>(keys, spellings).value_or(otherwise);
  };
  // llm-awq has a layout of its own, under the same names of versions.
  const auto backend = keys.find<std::string_view>("backend");
  const auto version =
      backend == "llm-awq" ? backend : find_any<std::string_view>(keys, {"version", "format"});
  return {
      .method = Method::Awq,
      .schemes = {{
          .type = "int",
          .bits = require_bits(keys, number({"bits", "w_bit"}, kBits), {kBits}),
          .group_size = require_group_size(keys, number({"group_size", "q_group_size"}, 128)),
          .symmetric = !keys.find<bool>("zero_point").value_or(true),
      }},
      .zeros = ZerosConvention::AsStored,
      .awq_gemv =
          require_one_of(keys, "AWQ version", version.value_or("gemm"), {"gemm", "gemv"}) == "gemv",
      .skip_list = read_skip_list(keys, {"modules_to_not_convert"}, Matching::Substring),
  };
}

std::optional<Module> read_awq(Parts& parts, const QuantizationConfig& config) {
  if (parts.leaf() != "qweight") return std::nullopt;
  const StoredTensor& codes = parts.take("qweight", {Dtype::I32});
  const StoredTensor& zeros = parts.take("qzeros", {Dtype::I32});
  const StoredTensor& scales = parts.take("scales", kFloats);
  parts.require_matrix(codes);
  Module module = (config.awq_gemv ? read_gemv : read_gemm)(parts, config, codes, zeros, scales);
  module.type_name = "AWQ4";
  module.codes = codes.bytes;
  module.layout.bits = kBits;
  return module;
}

}  // namespace vlm::loaders
