// MLX: affine integers, and its MXFP4, MXFP8 and NVFP4.

#include "loaders/quantized/config_readers.h"
#include "loaders/quantized/module.h"

namespace vlm::loaders {
namespace {

/// An override that names no mode is affine, whatever the main one is.
Scheme read_scheme(const Metadata& keys) {
  const std::string mode =
      require_one_of(keys, "MLX mode", keys.find<std::string_view>("mode").value_or("affine"),
                     {"affine", "mxfp4", "mxfp8", "nvfp4"});
  if (mode != "affine") return float_scheme(mode);
  return {
      .type = "int",
      .bits = require_bits(keys, keys.find<std::int64_t>("bits").value_or(4), {2, 3, 4, 5, 6, 8}),
      .group_size = require_group_size(keys, keys.find<std::int64_t>("group_size").value_or(64)),
      .symmetric = false,
  };
}

void describe_affine(Parts& parts, const Scheme& scheme, const StoredTensor& scales,
                     Module& module) {
  const StoredTensor& biases = parts.take("biases", kFloats);
  parts.require_shape(biases, scales.shape);
  module.type_name = fmt::format("MLX{}", scheme.bits);
  module.layout = {.bits = scheme.bits,
                   .stride = parts.first().shape.back() * 4,
                   .group_cols = scheme.group_cols(module.shape.back()),
                   .scales = scale_grid(scales, scales.shape.back(), 1),
                   .biases = scale_grid(biases, scales.shape.back(), 1)};
}

void describe_floats(Parts& parts, const Scheme& scheme, const StoredTensor& scales,
                     Module& module) {
  module.type_name = scheme.type == "nvfp4" ? "NVFP4" : fmt::format("MXFP{}", scheme.bits);
  module.layout = float_layout(scheme, module.shape.back());
  module.layout.scales = scale_grid(scales, scales.shape.back(), 1);
  if (scheme.type != "nvfp4") return;
  module.layout.scales.type = kernels::EntryType::E4M3;
  // It is the largest weight, which has the largest code under the largest scale.
  if (const StoredTensor* largest = parts.take_if_present("global_scale", {Dtype::F32})) {
    set_global_scale(module, parts, *largest, [](float weight) { return weight / (6 * 448); });
  }
}

}  // namespace

QuantizationConfig read_mlx_config(const Metadata& keys) {
  QuantizationConfig config{.method = Method::Mlx, .schemes = {read_scheme(keys)}};
  if (config.schemes.front().type == "int") config.zeros = ZerosConvention::Offsets;
  for (const std::string_view module : keys.keys()) {
    if (keys.holds<Metadata>(module)) {
      config.scheme_of_module.emplace(module, read_scheme(keys.get<Metadata>(module)));
    } else if (keys.holds<bool>(module) && !keys.get<bool>(module)) {
      config.skip_list.entries.emplace_back(module);
    }
  }
  return config;
}

std::optional<Module> read_mlx(Parts& parts, const QuantizationConfig& config) {
  if (parts.leaf() != "weight" || !parts.has("scales")) return std::nullopt;
  const auto own = config.scheme_of_module.find(parts.module());
  const Scheme& scheme = own != config.scheme_of_module.end() ? own->second : config.schemes[0];
  const bool is_affine = scheme.type == "int";
  const StoredTensor& codes = parts.take("weight", {Dtype::U32});
  const StoredTensor& scales = parts.take("scales", is_affine ? kFloats : Dtypes{Dtype::U8});
  parts.require_matrix(codes, 3);
  const Index rows = codes.shape.end()[-2];
  const Index cols = codes.shape.back() * 32 / scheme.bits;
  if (cols * scheme.bits != codes.shape.back() * 32 || cols % scheme.group_cols(cols) != 0) {
    parts.fail_misfit(codes);
  }
  parts.require_shape(scales, stack_of(codes, rows, scheme.groups(cols)));

  Module module{.shape = stack_of(codes, rows, cols), .codes = codes.bytes};
  (is_affine ? describe_affine : describe_floats)(parts, scheme, scales, module);
  return module;
}

}  // namespace vlm::loaders
