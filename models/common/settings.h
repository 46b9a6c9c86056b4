#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/integers.h"
#include "loaders/checkpoint.h"

/// Reads a model's configuration. Without a fallback, a key must be there.
namespace vlm::models {

/// Bounds every size, so that a product of two cannot overflow.
inline constexpr Index kMaxCount = Index{1} << 30;

/// A whole number from 1 to `most`.
Index read_count(const loaders::Metadata& config, std::string_view key,
                 std::optional<Index> fallback = {}, Index most = kMaxCount);

/// A whole number from 0 to `most`.
Index read_size(const loaders::Metadata& config, std::string_view key, Index fallback,
                Index most = kMaxCount);

/// A finite number above 0.
float read_positive(const loaders::Metadata& config, std::string_view key,
                    std::optional<float> fallback = {});

/// A finite number below 0.
float read_negative(const loaders::Metadata& config, std::string_view key, float fallback);

/// The first of `keys` that the configuration has, or else the first.
std::string_view first_present(const loaders::Metadata& config,
                               std::initializer_list<std::string_view> keys);

/// Throws unless a list of `size` items has one for each layer.
void check_layer_list(const loaders::Metadata& config, std::string_view key, std::size_t size,
                      Index layers);

/// Throws unless the query heads form a group for each key-value head.
void check_head_groups(const loaders::Metadata& config, Index heads, Index key_value_heads);

/// Throws unless RoPE can turn so many of a head's values.
void check_turned(const loaders::Metadata& config, Index turned, Index head_size);

/// The mean and the deviation that map pixels to [-1, 1].
inline constexpr std::array<float, 3> kHalves{0.5F, 0.5F, 0.5F};

/// A finite number for each of red, green and blue, or else kHalves.
std::array<float, 3> read_channels(const loaders::Metadata& config, std::string_view key);

/// Refuses any value of `key` but `supported`, which is also what its absence means.
template <class T>
void require_setting(const loaders::Metadata& config, std::string_view key, T supported);

[[noreturn]] void fail_unsupported(const loaders::Metadata& config, std::string_view feature);
[[noreturn]] void fail_impossible(const loaders::Metadata& config, std::string_view contradiction);

/// A safetensors checkpoint's image processor, which transformers has saved in two places.
loaders::Metadata read_image_processor(const loaders::Checkpoint& checkpoint);

}  // namespace vlm::models
