#include "models/common/settings.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "base/error.h"
#include "loaders/text.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

template <class T, class Fallback>
T read(const Metadata& config, std::string_view key, const std::optional<Fallback>& fallback) {
  return fallback ? config.find<T>(key).value_or(*fallback) : config.get<T>(key);
}

Index read_within(const Metadata& config, std::string_view key, std::optional<Index> fallback,
                  Index least, Index most) {
  const auto count = read<std::int64_t>(config, key, fallback);
  if (count < least || count > most) {
    fail_impossible(config,
                    fmt::format("{} is {}, and must be from {} to {}", key, count, least, most));
  }
  return count;
}

}  // namespace

Index read_count(const Metadata& config, std::string_view key, std::optional<Index> fallback,
                 Index most) {
  return read_within(config, key, fallback, 1, most);
}

Index read_size(const Metadata& config, std::string_view key, Index fallback, Index most) {
  return read_within(config, key, fallback, 0, most);
}

float read_positive(const Metadata& config, std::string_view key, std::optional<float> fallback) {
  const auto value = static_cast<float>(read<double>(config, key, fallback));
  if (!std::isfinite(value) || value <= 0) {
    fail_impossible(config, fmt::format("{} is {}, and must be above 0", key, value));
  }
  return value;
}

float read_negative(const Metadata& config, std::string_view key, float fallback) {
  const auto value = static_cast<float>(config.find<double>(key).value_or(fallback));
  if (!std::isfinite(value) || value >= 0) {
    fail_impossible(config, fmt::format("{} is {}, and must be below 0", key, value));
  }
  return value;
}

std::string_view first_present(const Metadata& config,
                               std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (config.contains(key)) return key;
  }
  return *keys.begin();
}

void check_layer_list(const Metadata& config, std::string_view key, std::size_t size,
                      Index layers) {
  if (static_cast<Index>(size) >= layers) return;
  fail_impossible(config, fmt::format("{} has {} items for {} layers", key, size, layers));
}

void check_head_groups(const Metadata& config, Index heads, Index key_value_heads) {
  if (heads % key_value_heads == 0) return;
  fail_impossible(config, fmt::format("{} query heads cannot share {} key-value heads", heads,
                                      key_value_heads));
}

void check_turned(const Metadata& config, Index turned, Index head_size) {
  if (turned >= 2 && turned <= head_size && turned % 2 == 0) return;
  fail_impossible(
      config, fmt::format("{} of a head's {} values cannot be turned in pairs", turned, head_size));
}

std::array<float, 3> read_channels(const Metadata& config, std::string_view key) {
  std::array<float, 3> channels = kHalves;
  if (const auto values = config.find<Metadata::Numbers>(key)) {
    const auto is_finite = [](double value) { return std::isfinite(static_cast<float>(value)); };
    if (values->size() != channels.size() || !std::ranges::all_of(*values, is_finite)) {
      fail_impossible(config, fmt::format("{} is not three numbers", key));
    }
    std::ranges::copy(*values, channels.begin());
  }
  return channels;
}

template <class T>
void require_setting(const Metadata& config, std::string_view key, T supported) {
  const T value = config.find<T>(key).value_or(supported);
  if (value == supported) return;
  if constexpr (std::is_same_v<T, std::string_view>) {
    fail_unsupported(config, fmt::format("{} = {}", key, loaders::quote(value)));
  } else {
    fail_unsupported(config, fmt::format("{} = {}", key, value));
  }
}

template void require_setting(const Metadata&, std::string_view, bool);
template void require_setting(const Metadata&, std::string_view, double);
template void require_setting(const Metadata&, std::string_view, std::string_view);

void fail_unsupported(const Metadata& config, std::string_view feature) {
  fail(ErrorCode::Unsupported, "{}: {} is not supported; use a model without it", config.source(),
       feature);
}

void fail_impossible(const Metadata& config, std::string_view contradiction) {
  fail(ErrorCode::BadModel, "{}: {}; use a sound copy of the model", config.source(),
       contradiction);
}

Metadata read_image_processor(const loaders::Checkpoint& checkpoint) {
  const Metadata processor = checkpoint.side_metadata("processor_config.json");
  if (const auto nested = processor.find<Metadata>("image_processor")) return *nested;
  Metadata own = checkpoint.side_metadata("preprocessor_config.json");
  if (own.keys().empty()) {
    fail(ErrorCode::Io, "{} is missing or empty; download it with the rest of the model",
         own.source());
  }
  return own;
}

}  // namespace vlm::models
