// compressed-tensors: its config, and its integers packed in words. Its other layouts are scaled.

#include <algorithm>
#include <cstdint>

#include "loaders/quantized/config_readers.h"
#include "loaders/quantized/module.h"

namespace vlm::loaders {
namespace {

void check_format(const Metadata& keys) {
  require_one_of(
      keys, "compressed-tensors format", keys.find<std::string_view>("format").value_or("dense"),
      {"dense", "float-quantized", "int-quantized", "mixed-precision", "mxfp4-pack-quantized",
       "mxfp8-quantized", "naive-quantized", "nvfp4-pack-quantized", "pack-quantized"});
}

Scheme read_scheme(const Metadata& weights) {
  const auto text = [&](std::string_view key, std::string_view otherwise, Names known) {
    return require_one_of(weights, key, weights.find<std::string_view>(key).value_or(otherwise),
                          known);
  };
  const std::string strategy =
      text("strategy", "group", {"block", "channel", "group", "tensor", "tensor_group"});
  const auto bits = weights.find<std::int64_t>("num_bits").value_or(8);
  Scheme scheme{.type = "int", .symmetric = weights.find<bool>("symmetric").value_or(true)};
  if (strategy == "block") scheme = with_blocks(scheme, weights, "block_structure");
  if (strategy.ends_with("group")) {
    scheme.group_size =
        require_group_size(weights, weights.find<std::int64_t>("group_size").value_or(kWholeRow));
  }
  if (text("type", "int", {"float", "int"}) == "int") {
    scheme.bits = require_bits(weights, bits, {2, 3, 4, 5, 6, 8});
    return scheme;
  }
  scheme.bits = require_bits(weights, bits, {4, 8});
  const bool is_mx = strategy == "group" && scheme.group_size == 32;
  scheme.type = bits == 4 ? (is_mx ? "mxfp4" : "nvfp4") : (is_mx ? "mxfp8" : "fp8");
  return scheme;
}

bool reorders_columns(const Metadata& weights) {
  if (weights.holds<bool>("actorder")) return weights.get<bool>("actorder");
  const auto order = weights.find<std::string_view>("actorder");
  return order == "group" || order == "dynamic";
}

/// The length of a row before it was packed.
Index read_cols(Parts& parts, const StoredTensor& codes) {
  const StoredTensor& shape = parts.take("weight_shape", {Dtype::I32, Dtype::I64});
  parts.require_count(shape, std::ssize(codes.shape));
  const Index last = shape.count() - 1;
  const Index cols = shape.kind() == Dtype::I64 ? read_entry<std::int64_t>(shape.bytes, last)
                                                : read_entry<std::int32_t>(shape.bytes, last);
  if (cols < 1 || cols > codes.shape.back() * 32) parts.fail_misfit(codes);
  return cols;
}

/// The schemes whose codes would fill these rows.
std::vector<Scheme> schemes_of_width(const Parts& parts, const QuantizationConfig& config,
                                     const StoredTensor& codes, Index cols) {
  std::vector<Scheme> fits;
  for (const Scheme& scheme : config.schemes) {
    if (scheme.type == "int" && ceil_div(cols * scheme.bits, 32) == codes.shape.back()) {
      fits.push_back(scheme);
    }
  }
  if (!fits.empty()) return fits;
  for (const Scheme& scheme : config.schemes) {
    if (scheme.type == "int" && ceil_div(cols, 32 / scheme.bits) == codes.shape.back()) {
      parts.fail_unsupported(
          fmt::format("has the older packing of {}-bit codes, with unused bits", scheme.bits));
    }
  }
  parts.fail_misfit(codes);
}

Module read_packed_integers(Parts& parts, const QuantizationConfig& config) {
  const StoredTensor& codes = parts.take("weight_packed");
  parts.require_matrix(codes, 3);
  const Index rows = codes.shape.end()[-2];
  const Index cols = read_cols(parts, codes);
  const std::vector<Scheme> schemes = schemes_of_width(parts, config, codes, cols);
  const int bits = schemes.front().bits;

  // Codes and packed zero points are both signed numbers plus half their range.
  Module module{.type_name = fmt::format("INT{}", bits),
                .shape = stack_of(codes, rows, cols),
                .codes = codes.bytes,
                .layout = {.bits = bits,
                           .stride = codes.shape.back() * 4,
                           .zero = static_cast<float>(1 << (bits - 1))}};
  const StoredTensor& scales = parts.take("weight_scale", kFloats);
  set_scales(module, parts, scales, schemes);
  const Index groups = ceil_div(cols, module.layout.group_cols);

  const StoredTensor* zeros = take_zero_points(parts, config, {Dtype::I8, Dtype::I32});
  if (zeros != nullptr && zeros->kind() == Dtype::I8) {
    set_byte_zeros(module, parts, *zeros, scales);
  } else if (zeros != nullptr) {
    parts.require_shape(*zeros, stack_of(codes, ceil_div(rows * bits, 32), groups));
    module.layout.zeros = {zeros->bytes, kernels::EntryType::FieldsOfRows, groups, 1};
    module.layout.zero = 0;
  }

  if (const StoredTensor* order = parts.take_if_present("weight_g_idx", {Dtype::I32})) {
    parts.require_count(*order, cols);
    module.complete = [name = std::string(parts.module()), bytes = order->bytes](
                          kernels::SplitLayout& layout, Index) {
      constexpr std::int32_t kUnset = -1;
      if (read_entry<std::int32_t>(bytes, 0) != kUnset) set_column_groups(layout, bytes, name);
    };
  }
  return module;
}

}  // namespace

QuantizationConfig read_compressed_tensors_config(const Metadata& keys) {
  const auto nested = [&](std::string_view key) {
    return keys.find<Metadata>(key).value_or(Metadata());
  };
  check_format(keys);
  check_format(nested("sparsity_config"));
  if (!nested("transform_config").keys().empty()) {
    fail(ErrorCode::Unsupported,
         "{}: the rotations of a \"transform_config\" are not supported; use a model without them",
         keys.source());
  }

  QuantizationConfig config{
      .method = Method::CompressedTensors,
      .skip_list = read_skip_list(keys, {"ignore"}, Matching::NameOrMarkedRegex)};
  const Metadata groups = nested("config_groups");
  for (const std::string_view name : groups.keys()) {
    const auto group = groups.get<Metadata>(name);
    check_format(group);
    const auto weights = group.find<Metadata>("weights");
    if (!weights) continue;
    const Scheme scheme = read_scheme(*weights);
    if (!scheme.symmetric) config.zeros = ZerosConvention::AsStored;
    config.desc_act = config.desc_act || reorders_columns(*weights);
    add_scheme(config, scheme);
  }
  return config;
}

std::optional<Module> read_compressed_tensors(Parts& parts, const QuantizationConfig& config) {
  if (parts.leaf() == "weight_packed" && parts.first().kind() == Dtype::I32) {
    return read_packed_integers(parts, config);
  }
  return read_scaled(parts, config);
}

}  // namespace vlm::loaders
