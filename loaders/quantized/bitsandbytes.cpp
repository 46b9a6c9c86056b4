// bitsandbytes: NF4 and FP4, with or without double quantization, and int8.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "loaders/json.h"
#include "loaders/quantized/config_readers.h"
#include "loaders/quantized/module.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

constexpr std::string_view kState = "weight.quant_state.bitsandbytes__";
constexpr Index kUsualBlock = 64;

using LevelValues = std::array<float, 16>;

Index read_block_size(const Parts& parts, const Metadata& state, std::string_view key) {
  const Index size = require_group_size(state, state.get<std::int64_t>(key));
  if (!std::has_single_bit(static_cast<std::size_t>(size))) {
    parts.fail_unsupported(fmt::format("has a {} of {}", key, size));
  }
  return size;
}

kernels::NestedScales read_nested(Parts& parts, const Metadata& state, Index blocks) {
  const StoredTensor& values = parts.take("weight.nested_quant_map", {Dtype::F32});
  const StoredTensor& scales = parts.take("weight.nested_absmax", {Dtype::F32});
  const Index block = read_block_size(parts, state, "nested_blocksize");
  parts.require_count(values, 256);
  parts.require_count(scales, ceil_div(blocks, block));
  return {values.bytes.data(), scales.bytes.data(), block,
          static_cast<float>(state.get<double>("nested_offset"))};
}

Module read_4bit(Parts& parts, const QuantizationConfig& config) {
  const std::string_view type = parts.leaf().substr(kState.size());
  if (type != config.schemes.front().type) {
    parts.fail_contradiction(
        fmt::format("is {}, not {}", quote(type), config.schemes.front().type));
  }
  const Metadata state = parse_json(parts.take(parts.leaf()).bytes, quote(parts.first().name));
  if (state.contains("nested_blocksize") != config.double_quant) {
    parts.fail_contradiction("differs in \"bnb_4bit_use_double_quant\"");
  }

  // Whatever type `quant_storage` declares, these are nibbles.
  const StoredTensor& codes = parts.take("weight");
  const auto shape = state.get<Metadata::Integers>("shape");
  const Index count = count_elements(shape).value_or(0);
  if (count == 0 || ceil_div(count, 2) != std::ssize(codes.bytes)) parts.fail_misfit(codes);
  if (shape.size() != 2) parts.fail_unsupported("is in 4 bits but is not a matrix");

  const Index block = read_block_size(parts, state, "blocksize");
  const StoredTensor& levels = parts.take("weight.quant_map", {Dtype::F32});
  const StoredTensor& scales =
      parts.take("weight.absmax", {config.double_quant ? Dtype::U8 : Dtype::F32});
  parts.require_count(levels, std::ssize(LevelValues()));
  parts.require_count(scales, ceil_div(count, block));

  Module module{
      .type_name = type == "nf4" ? "NF4" : "FP4",
      .shape = {shape.begin(), shape.end()},
      .codes = codes.bytes,
      .layout = {.layout = kernels::CodeLayout::SwappedPairs,
                 .type = kernels::CodeType::Level,
                 .bits = 4,
                 .group_cols = block,
                 .groups_cross_rows = true,
                 .scales = {scales.bytes}},
      .complete =
          [name = std::string(parts.module()), stored = levels.bytes](kernels::SplitLayout& layout,
                                                                      Index) {
            const auto values = read_entry<LevelValues>(stored, 0);
            if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
              fail_values(name, "has a quant_map that is not finite");
            }
            layout.levels = kernels::Levels(values);
          },
  };
  if (config.double_quant) {
    module.layout.scales.type = kernels::EntryType::Nested;
    module.layout.nested = read_nested(parts, state, scales.count());
  }
  return module;
}

Module read_int8(Parts& parts, const QuantizationConfig& config) {
  if (config.schemes.front().bits != 8) parts.fail_contradiction("has 8 bits, not 4");
  const StoredTensor& codes = parts.take("weight", {Dtype::I8});
  const StoredTensor& scales = parts.take("SCB", kFloats);
  parts.require_matrix(codes);
  parts.require_count(scales, codes.shape[0]);
  const StoredTensor* order = parts.take_if_present("weight_format");
  if (order != nullptr && !is_all_zero(order->bytes)) {
    parts.fail_unsupported("has its weights in the tiles of a GPU (\"weight_format\")");
  }
  return {.type_name = "INT8",
          .shape = codes.shape,
          .codes = codes.bytes,
          .layout = {.type = kernels::CodeType::Signed,
                     .bits = 8,
                     .stride = codes.shape[1],
                     .group_cols = codes.shape[1],
                     .scales = scale_grid(scales, 1, 0),
                     .factor = 1.0F / 127}};
}

}  // namespace

QuantizationConfig read_bitsandbytes_config(const Metadata& keys) {
  QuantizationConfig config{
      .method = Method::BitsAndBytes,
      .schemes = {{.type = "int", .bits = 8}},
      .skip_list = read_skip_list(keys, {"llm_int8_skip_modules"}, Matching::Transformers),
  };
  if (find_any<bool>(keys, {"load_in_4bit", "_load_in_4bit"}).value_or(false)) {
    const auto type = keys.find<std::string_view>("bnb_4bit_quant_type").value_or("fp4");
    config.schemes = {{require_one_of(keys, "4-bit type", type, {"fp4", "nf4"}), 4, kUsualBlock}};
    config.double_quant = keys.find<bool>("bnb_4bit_use_double_quant").value_or(false);
    config.quant_storage = keys.find<std::string_view>("bnb_4bit_quant_storage").value_or("uint8");
  }
  return config;
}

std::optional<Module> read_bitsandbytes(Parts& parts, const QuantizationConfig& config) {
  if (parts.leaf().starts_with(kState)) return read_4bit(parts, config);
  if (parts.leaf() == "SCB") return read_int8(parts, config);
  return std::nullopt;
}

}  // namespace vlm::loaders
