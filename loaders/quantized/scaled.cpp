// Bytes or nibbles under a grid of scales. Several tools write these layouts, under names that
// differ a little, and one checkpoint may mix them.

#include <algorithm>

#include "loaders/quantized/config_readers.h"
#include "loaders/quantized/module.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

constexpr Dtypes kScaleTypes = {Dtype::F32, Dtype::F16, Dtype::BF16, Dtype::U8, Dtype::E8M0};
constexpr Dtypes kExponents = {Dtype::U8, Dtype::E8M0};

SkipList read_transformers_list(const Metadata& keys) {
  return read_skip_list(keys, {"modules_to_not_convert", "ignored_layers"}, Matching::Transformers);
}

/// The leaf of the scales that go with the tensor `stem`, if it has any. All of them multiply, even
/// those called inverse.
std::optional<std::string> find_scales(const Parts& parts, const std::string& stem) {
  for (const char* suffix : {"_scale", "_scale_inv", "_scales"}) {
    if (parts.has(stem + suffix)) return stem + suffix;
  }
  for (const char* leaf : {"scale", "qscale_weight"}) {
    if (stem == "weight" && parts.has(leaf)) return leaf;
  }
  return std::nullopt;
}

/// NVFP4 if it has a global scale, and otherwise MXFP4.
void describe_fp4(Parts& parts, const std::string& scale_leaf, Module& module) {
  const StoredTensor* multiplier = parts.take_if_present(module.leaf + "_scale_2", {Dtype::F32});
  const StoredTensor* divisor =
      multiplier ? nullptr : parts.take_if_present(module.leaf + "_global_scale", {Dtype::F32});
  const bool is_nvfp4 = multiplier != nullptr || divisor != nullptr;
  const StoredTensor& scales = parts.take(scale_leaf);
  if (scales.kind() == Dtype::E4M3 && !is_nvfp4) parts.fail_contradiction("lacks its global scale");
  if (is_nvfp4 ? scales.kind() != Dtype::E4M3
               : std::ranges::count(kExponents, scales.kind()) == 0) {
    parts.fail_unsupported(fmt::format("has 4-bit codes under scales of {}", scales.dtype->name));
  }

  const Scheme scheme = float_scheme(is_nvfp4 ? "nvfp4" : "mxfp4");
  std::vector<Index> grid = module.shape;
  grid.back() = scheme.groups(module.shape.back());
  parts.require_shape(scales, grid);
  module.type_name = is_nvfp4 ? "NVFP4" : "MXFP4";
  module.layout = float_layout(scheme, module.shape.back());
  module.layout.scales = scale_grid(scales, grid.back(), 1);
  if (multiplier) set_global_scale(module, parts, *multiplier, [](float scale) { return scale; });
  if (divisor) set_global_scale(module, parts, *divisor, [](float scale) { return 1 / scale; });
}

void describe_bytes(Parts& parts, const QuantizationConfig& config, const std::string& scale_leaf,
                    Module& module) {
  const bool is_float = parts.first().kind() == Dtype::E4M3;
  const StoredTensor& scales = parts.take(scale_leaf, kScaleTypes);
  module.layout = {.type = is_float ? kernels::CodeType::E4M3 : kernels::CodeType::Signed,
                   .bits = 8,
                   .stride = module.shape.back()};
  set_scales(module, parts, scales, config.schemes);
  const bool is_mx = module.layout.scales.type == kernels::EntryType::E8M0 &&
                     module.layout.scales.block_rows == 1 && module.layout.group_cols == 32;
  module.type_name = !is_float ? "INT8" : is_mx ? "MXFP8" : "FP8";

  const StoredTensor* zeros =
      take_zero_points(parts, config, is_float ? Dtypes() : Dtypes{Dtype::I8});
  if (zeros == nullptr) return;
  if (!is_float) return set_byte_zeros(module, parts, *zeros, scales);
  if (!is_all_zero(zeros->bytes)) parts.fail_unsupported("has zero points for FP8 codes");
}

Scheme modelopt_scheme(const Metadata& keys) {
  const std::string algorithm =
      require_one_of(keys, "ModelOpt algorithm", keys.get<std::string_view>("quant_algo"),
                     {"fp8", "fp8_per_channel_per_token", "mxfp8", "nvfp4", "w4a16_nvfp4"});
  return float_scheme(algorithm.ends_with("nvfp4") ? "nvfp4"
                      : algorithm == "mxfp8"       ? "mxfp8"
                                                   : "fp8");
}

}  // namespace

QuantizationConfig read_fp8_config(const Metadata& keys, Method method) {
  return {.method = method,
          .schemes = {with_blocks(float_scheme(name_of(method)), keys, "weight_block_size")},
          .skip_list = read_transformers_list(keys)};
}

QuantizationConfig read_mxfp4_config(const Metadata& keys) {
  return {.method = Method::Mxfp4,
          .schemes = {float_scheme("mxfp4")},
          .skip_list = read_transformers_list(keys)};
}

QuantizationConfig read_modelopt_config(const Metadata& outer) {
  const Metadata keys = outer.find<Metadata>("quantization").value_or(outer);
  QuantizationConfig config{
      .method = Method::ModelOpt,
      .skip_list = read_skip_list(keys, {"exclude_modules", "ignore"}, Matching::Wildcard)};
  // It has no algorithm if only the cache was quantized.
  if (keys.find<std::string_view>("quant_algo") == "MIXED_PRECISION") {
    const auto layers = keys.get<Metadata>("quantized_layers");
    for (const std::string_view layer : layers.keys()) {
      add_scheme(config, modelopt_scheme(layers.get<Metadata>(layer)));
    }
  } else if (keys.contains("quant_algo")) {
    add_scheme(config, modelopt_scheme(keys));
  }
  return config;
}

std::optional<Module> read_scaled(Parts& parts, const QuantizationConfig& config) {
  const StoredTensor& codes = parts.first();
  const Dtype kind = codes.kind();
  if (kind != Dtype::E4M3 && kind != Dtype::I8 && kind != Dtype::U8) return std::nullopt;
  std::string_view stem = parts.leaf();
  if (stem == "weight_scale") return std::nullopt;
  const bool in_blocks = stem.ends_with("_blocks");
  if (in_blocks || stem.ends_with("_packed")) stem = stem.substr(0, stem.rfind('_'));

  Module module{.leaf = std::string(stem), .shape = codes.shape, .codes = codes.bytes};
  const std::optional<std::string> scale_leaf = find_scales(parts, module.leaf);
  if (!scale_leaf) return std::nullopt;
  if (parts.has("pre_quant_scale")) parts.fail_unsupported("has a \"pre_quant_scale\"");
  parts.take(parts.leaf());
  parts.require_matrix(codes, in_blocks ? 4 : 3);
  if (in_blocks) {
    if (codes.shape.size() < 3) parts.fail_misfit(codes);
    module.shape.pop_back();
    module.shape.back() *= codes.shape.back();
  }

  // Only compressed-tensors has integers. Elsewhere, I8 is a container for FP4.
  if (kind == Dtype::E4M3 || (kind == Dtype::I8 && config.method == Method::CompressedTensors)) {
    describe_bytes(parts, config, *scale_leaf, module);
  } else {
    module.shape.back() *= 2;
    describe_fp4(parts, *scale_leaf, module);
  }
  return module;
}

}  // namespace vlm::loaders
