#include "cli/inspect/report.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "cli/support/failure.h"
#include "vlm/checkpoint.h"
#include "vlm/vlm.hpp"

namespace vlm::inspect {
namespace {

constexpr std::int64_t kDefaultContext = 8192;
constexpr std::size_t kLongestList = 128;

/// The result of a function whose last arguments are a buffer and its length.
template <class Function, class... Args>
std::string read_string(Function function, Args... args) {
  std::size_t length = 0;
  check(function(args..., nullptr, &length));
  std::string text(length - 1, '\0');
  check(function(args..., text.data(), &length));
  return text;
}

std::span<const std::int64_t> shape_of(const vlm_tensor_info& tensor) {
  return {tensor.shape, tensor.rank};
}

Json describe_quantization(const vlm_quantization_config* config) {
  if (config == nullptr) return nullptr;
  Json modules = Json::array();
  while (modules.size() < vlm_quantization_config_modules_to_not_convert_count(config)) {
    modules.push_back(
        read_string(vlm_quantization_config_modules_to_not_convert_get, config, modules.size()));
  }
  return {
      {"method", vlm_quantization_method_name(vlm_quantization_config_method(config))},
      {"bits", vlm_quantization_config_bits(config)},
      {"group_size", vlm_quantization_config_group_size(config)},
      {"sym", vlm_quantization_config_sym(config)},
      {"desc_act", vlm_quantization_config_desc_act(config)},
      {"zeros_convention",
       vlm_zeros_convention_name(vlm_quantization_config_zeros_convention(config))},
      {"double_quant", vlm_quantization_config_double_quant(config)},
      {"quant_type", read_string(vlm_quantization_config_quant_type, config)},
      {"quant_storage", read_string(vlm_quantization_config_quant_storage, config)},
      {"lm_head_quantized", vlm_quantization_config_lm_head_quantized(config)},
      {"modules_to_not_convert", modules},
  };
}

Json describe_layers(const vlm_inspection* model) {
  if (vlm_inspection_get_layer(model, 0) == nullptr) return nullptr;
  std::map<std::string, int> mixers;
  int count = 0;
  int dense = 0;
  int mtp = 0;
  vlm_layer_info routed{};
  while (const vlm_layer_info* layer = vlm_inspection_get_layer(model, count)) {
    ++count;
    ++mixers[vlm_mixer_name(layer->mixer)];
    dense += layer->experts == 0 ? 1 : 0;
    mtp += layer->is_mtp ? 1 : 0;
    if (layer->experts > routed.experts) routed = *layer;
  }
  return {{"count", count},
          {"mixers", mixers},
          {"dense_ffn", dense},
          {"moe", count - dense},
          {"experts", routed.experts},
          {"experts_per_token", routed.experts_per_token},
          {"mtp", mtp}};
}

struct Total {
  void add(const vlm_tensor_info& tensor) {
    const auto shape = shape_of(tensor);
    ++tensors;
    parameters += std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
    bytes += tensor.bytes;
    bytes_by_type[tensor.type] += tensor.bytes;
  }

  Json json() const {
    return {{"tensors", tensors},
            {"parameters", parameters},
            {"bytes", bytes},
            {"types", bytes_by_type}};
  }

  std::int64_t tensors = 0;
  std::int64_t parameters = 0;
  std::uint64_t bytes = 0;
  std::map<std::string, std::uint64_t> bytes_by_type;
};

void add_totals(const vlm_inspection* model, Json& report) {
  Total all;
  std::map<vlm_tensor_role, Total> roles;
  while (const vlm_tensor_info* tensor = vlm_inspection_get_tensor(model, all.tensors)) {
    all.add(*tensor);
    roles[tensor->role].add(*tensor);
  }
  report["total"] = all.json();
  report["roles"] = Json::object();
  for (const auto& [role, total] : roles)
    report["roles"][vlm_tensor_role_name(role)] = total.json();
}

Json list_tensors(const vlm_inspection* model) {
  Json list = Json::array();
  while (const vlm_tensor_info* tensor = vlm_inspection_get_tensor(model, list.size())) {
    list.push_back({{"name", tensor->name},
                    {"type", tensor->type},
                    {"shape", shape_of(*tensor)},
                    {"bytes", tensor->bytes},
                    {"role", vlm_tensor_role_name(tensor->role)},
                    {"used", tensor->is_used}});
  }
  return list;
}

std::int64_t choose_context(const Options& options, std::int64_t limit) {
  const std::int64_t context = options.context.value_or(std::min(kDefaultContext, limit));
  if (context > limit) {
    throw cli::UsageError(
        fmt::format("--context is {}, but the model's limit is {}", context, limit));
  }
  return context == 0 ? limit : context;
}

void add_costs(const vlm_inspection* model, const Options& options, Json& report) {
  const std::int64_t context = choose_context(options, vlm_inspection_get_info(model)->context);
  vlm_memory_estimate memory;
  check(vlm_inspection_estimate(model, context, options.cache_format, &memory, sizeof memory));
  constexpr std::array kFits{"yes", "streaming", "no"};
  report["memory"] = {{"context", context},
                      {"cache_format", options.cache_name},
                      {"weights_bytes", memory.weights},
                      {"state_bytes", memory.state},
                      {"working_bytes", memory.working},
                      {"total_bytes", memory.total},
                      {"least_bytes", memory.least},
                      {"available_bytes", memory.available},
                      {"fits", kFits.at(memory.fit)}};

  double bandwidth = options.bandwidth.value_or(0) * 1e9;
  if (!options.bandwidth) check(vlm_measure_bandwidth(options.threads, &bandwidth));
  report["decode"] = {
      {"bytes_per_token", memory.read_per_token},
      {"bytes_per_second", bandwidth},
      {"tokens_per_second", bandwidth / static_cast<double>(memory.read_per_token)}};
}

}  // namespace

Json make_report(const Options& options) {
  vlm_inspection* model = nullptr;
  check(vlm_inspection_create(options.model.c_str(), options.mmproj.c_str(), &model));
  const Owned<vlm_inspection, vlm_inspection_free> owner(model);
  const vlm_model_info& info = *vlm_inspection_get_info(model);
  const bool is_bound = info.layer_count > 0;

  Json report{
      {"model", info.files.model},
      {"mmproj", *info.files.mmproj != '\0' ? Json(info.files.mmproj) : Json()},
      {"family", info.family},
      {"architecture", info.architecture},
      {"supported", info.missing_count == 0},
      {"missing", std::vector<std::string>(info.missing, info.missing + info.missing_count)},
      {"warnings", std::vector<std::string>(info.warnings, info.warnings + info.warning_count)},
      {"vision", is_bound ? Json(info.has_vision) : Json()},
      {"context", is_bound ? Json(info.context) : Json()},
      {"layers", describe_layers(model)},
      {"quantization_config", describe_quantization(info.quantization)},
  };
  add_totals(model, report);
  report["memory"] = nullptr;
  report["decode"] = nullptr;
  if (is_bound) add_costs(model, options, report);
  if (options.metadata) {
    report["metadata"] = Json::parse(read_string(vlm_inspection_metadata, model, kLongestList));
  }
  if (options.tensors) report["tensors"] = list_tensors(model);
  return report;
}

}  // namespace vlm::inspect
