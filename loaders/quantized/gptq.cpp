// GPTQ, as AutoGPTQ, GPTQModel and AutoRound write it.

#include <algorithm>
#include <cstdint>

#include "loaders/quantized/config_readers.h"
#include "loaders/quantized/module.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

using kernels::SplitLayout;

/// `keys` is the config, or an override of `base`.
Scheme read_scheme(const Metadata& keys, const Scheme& base) {
  return {
      .type = "int",
      .bits = require_bits(keys, keys.find<std::int64_t>("bits").value_or(base.bits), {2, 3, 4, 8}),
      .group_size =
          require_group_size(keys, keys.find<std::int64_t>("group_size").value_or(base.group_size)),
      .symmetric = keys.find<bool>("sym").value_or(base.symmetric),
  };
}

QuantizationConfig read_main_scheme(const Metadata& keys) {
  const Scheme scheme =
      read_scheme(keys, {.bits = static_cast<int>(keys.get<std::int64_t>("bits"))});
  QuantizationConfig config{.method = Method::Gptq, .schemes = {scheme}};
  if (!keys.contains("sym")) add_scheme(config, read_scheme(keys, {.symmetric = false}));
  config.desc_act = keys.find<bool>("desc_act").value_or(false);
  return config;
}

std::optional<std::string> find_format(const Metadata& keys) {
  if (keys.find<bool>("is_marlin_format").value_or(false)) return "marlin";
  const auto format = find_any<std::string_view>(keys, {"checkpoint_format", "format"});
  return format ? std::optional(lower_case(*format)) : std::nullopt;
}

bool is_version_1(const Metadata& keys, const Metadata& beside) {
  const auto format = find_format(keys);
  const auto other = find_format(beside);
  if (format && other && *format != *other) {
    fail(ErrorCode::BadModel,
         "{} gives the format {} and {} gives {}, so the zero points cannot be read; correct the "
         "one that is wrong",
         keys.source(), quote(*format), beside.source(), quote(*other));
  }
  return require_one_of(keys, "GPTQ format", format.value_or(other.value_or("gptq")),
                        {"gptq", "gptq_v2"}) == "gptq";
}

/// GPTQModel has signed its files since 0.9.0, the version that began to subtract from words.
bool is_by_gptqmodel(const Metadata& keys) {
  const auto is_gptqmodel = [](std::string_view tool) {
    return lower_case(tool).starts_with("gptqmodel:");
  };
  const Metadata meta = keys.find<Metadata>("meta").value_or(Metadata());
  if (meta.holds<std::string_view>("quantizer")) {
    return is_gptqmodel(meta.get<std::string_view>("quantizer"));
  }
  return std::ranges::any_of(
      meta.find<Metadata::Strings>("quantizer").value_or(Metadata::Strings()), is_gptqmodel);
}

/// Word `index` of a stream whose every field is `value`.
std::uint32_t repeated(std::uint32_t value, int bits, Index index) {
  std::uint64_t word = 0;
  const auto before = static_cast<int>(index * 32 % bits);
  for (int bit = 0; bit < 32 + before; bit += bits) word |= std::uint64_t{value} << bit;
  return static_cast<std::uint32_t>(word >> before);
}

/// Whether every zero point is stored as `value`. A group's have `words` words.
bool all_stored_as(std::span<const std::byte> zeros, Index words, int bits, std::uint32_t value) {
  std::vector<std::uint32_t> group(words);
  for (Index word = 0; word < words; ++word) group[word] = repeated(value, bits, word);
  const std::size_t size = group.size() * sizeof(std::uint32_t);
  for (std::size_t start = 0; start < zeros.size(); start += size) {
    if (std::memcmp(&zeros[start], group.data(), size) != 0) return false;
  }
  return true;
}

/// What the schemes that fit a module's shapes allow of its zero points.
struct ZeroRule {
  ZerosConvention convention;
  bool may_be_symmetric = false;
  bool may_be_asymmetric = false;
};

void settle_zeros(SplitLayout& layout, const ZeroRule& rule, std::string_view module) {
  const std::uint32_t middle = 1U << (layout.bits - 1);
  const auto all_are = [&](std::uint32_t value) {
    return all_stored_as(layout.zeros.bytes, layout.zeros.group_stride, layout.bits, value);
  };
  // Symmetric files are often labelled with the wrong version, but their zero is known anyway.
  if (rule.may_be_symmetric && (all_are(middle) || all_are(middle - 1))) {
    layout.zeros = {};
    layout.zero = static_cast<float>(middle);
  } else if (!rule.may_be_asymmetric) {
    fail_values(module, "has zero points that vary, though its config has \"sym\": true");
  } else if (rule.convention == ZerosConvention::MinusOneInWords && layout.bits != 3) {
    layout.zero_word_addend = repeated(1, layout.bits, 0);
  } else if (rule.convention != ZerosConvention::AsStored) {
    layout.zero_field_addend = 1;
  }
}

}  // namespace

QuantizationConfig read_gptq_config(const Metadata& keys, const Metadata& beside) {
  QuantizationConfig config = read_main_scheme(keys);
  config.zeros = ZerosConvention::AsStored;
  if (is_version_1(keys, beside)) {
    config.zeros = is_by_gptqmodel(keys) || is_by_gptqmodel(beside)
                       ? ZerosConvention::MinusOneInWords
                       : ZerosConvention::MinusOne;
  }
  for (const Metadata& home : {keys, beside}) {
    require_one_of(home, "pack_dtype", home.find<std::string_view>("pack_dtype").value_or("int32"),
                   {"int32"});
    require_one_of(home, "rotation", home.find<std::string_view>("rotation").value_or("none"),
                   {"none"});
  }

  // GPTQModel puts the exclusions first, so the order of the entries does not matter.
  config.skip_list.matching = Matching::Regex;
  const Metadata dynamic =
      (keys.contains("dynamic") ? keys : beside).find<Metadata>("dynamic").value_or(Metadata());
  for (const std::string_view pattern : dynamic.keys()) {
    if (pattern.starts_with("-:")) {
      config.skip_list.entries.emplace_back(pattern.substr(2));
    } else {
      add_scheme(config, read_scheme(dynamic.get<Metadata>(pattern), config.schemes.front()));
    }
  }
  return config;
}

QuantizationConfig read_auto_round_config(const Metadata& keys) {
  const auto named = find_any<std::string_view>(keys, {"packing_format", "backend"});
  const std::string packing =
      require_one_of(keys, "AutoRound packing", named.value_or("auto"),
                     {"auto", "auto_round", "auto_round:auto_awq", "auto_round:auto_gptq",
                      "auto_round:awq", "auto_round:gptq", "auto_round:gptqmodel"});
  QuantizationConfig config = read_main_scheme(keys);
  if (packing.ends_with("awq")) config.method = Method::Awq;
  config.zeros = packing == "auto" || packing.ends_with("gptq") ? ZerosConvention::MinusOne
                                                                : ZerosConvention::AsStored;

  constexpr std::int64_t kUnquantizedBits = 16;
  config.skip_list.matching = Matching::Regex;
  const Metadata overrides = keys.find<Metadata>("extra_config").value_or(Metadata());
  for (const std::string_view module : overrides.keys()) {
    const auto changes = overrides.get<Metadata>(module);
    if (changes.find<std::int64_t>("bits").value_or(0) >= kUnquantizedBits) {
      config.skip_list.entries.emplace_back(module);
    } else {
      add_scheme(config, read_scheme(changes, config.schemes.front()));
    }
  }
  return config;
}

std::optional<Module> read_gptq(Parts& parts, const QuantizationConfig& config) {
  if (parts.leaf() != "qweight") return std::nullopt;
  const StoredTensor& codes = parts.take("qweight", {Dtype::I32});
  const StoredTensor& zeros = parts.take("qzeros", {Dtype::I32});
  const StoredTensor& scales = parts.take("scales", kFloats);
  const StoredTensor* order = parts.take_if_present("g_idx", {Dtype::I32});
  parts.require_matrix(codes);
  parts.require_matrix(zeros);
  const Index rows = codes.shape[1];
  const Index groups = zeros.shape[0];
  parts.require_shape(scales, {groups, rows});

  const auto cols_of = [&](int bits) {
    return order ? order->count() : codes.shape[0] * 32 / bits;
  };
  const Scheme* fit = nullptr;
  ZeroRule rule{config.zeros};
  for (const Scheme& scheme : config.schemes) {
    const Index cols = cols_of(scheme.bits);
    if (ceil_div(cols * scheme.bits, 32) != codes.shape[0] ||
        ceil_div(rows * scheme.bits, 32) != zeros.shape[1] || scheme.groups(cols) != groups) {
      continue;
    }
    if (fit == nullptr) fit = &scheme;
    (scheme.symmetric ? rule.may_be_symmetric : rule.may_be_asymmetric) = true;
  }
  if (fit == nullptr) {
    parts.fail_contradiction(fmt::format(
        "has {} groups of {}-bit codes, not groups of {} with {} bits", groups,
        zeros.shape[1] * 32 / rows, config.schemes[0].group_size, config.schemes[0].bits));
  }
  if (order == nullptr && config.desc_act && groups > 1) {
    parts.fail_contradiction("lacks the \"g_idx\" that \"desc_act\" needs");
  }

  const Index cols = cols_of(fit->bits);
  return Module{
      .type_name = fmt::format("GPTQ{}", fit->bits),
      .shape = {rows, cols},
      .codes = codes.bytes,
      .layout = {.layout = kernels::CodeLayout::Words,
                 .bits = fit->bits,
                 .stride = rows * 4,
                 .group_cols = fit->group_cols(cols),
                 .scales = scale_grid(scales, 1, rows),
                 .zeros = {zeros.bytes, kernels::EntryType::FieldsOfRows, 1, zeros.shape[1]}},
      .complete =
          [name = std::string(parts.module()), rule,
           groups_of_columns = order ? order->bytes : std::span<const std::byte>()](
              SplitLayout& layout, Index) {
            settle_zeros(layout, rule, name);
            if (!groups_of_columns.empty()) set_column_groups(layout, groups_of_columns, name);
          },
  };
}

std::vector<std::string> doubts_about_zeros(const StoredTensor& zeros,
                                            const QuantizationConfig& config) {
  const Scheme& scheme = config.schemes.front();
  if (!scheme.symmetric) {
    if (config.zeros != ZerosConvention::MinusOne) return {};
    return {fmt::format(
        "{}: asymmetric GPTQ in the first format cannot store a zero point of 0, so some weights "
        "may be wrong; prefer a gptq_v2 or symmetric file",
        config.source)};
  }
  const std::uint32_t middle = 1U << (scheme.bits - 1);
  const std::uint32_t other = config.zeros == ZerosConvention::AsStored ? middle - 1 : middle;
  if (!all_stored_as(zeros.bytes, zeros.shape[1], scheme.bits, other)) return {};
  return {fmt::format(
      "{}: the zero points are stored as {}, as in the other version of GPTQ's format; they are "
      "read as {}, since the model is symmetric",
      config.source, other, middle)};
}

}  // namespace vlm::loaders
