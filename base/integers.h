#pragma once

#include <cstddef>
#include <cstdint>

namespace vlm {

/// Sizes and offsets of tensors: signed, and wide enough that their products do not overflow.
using Index = std::ptrdiff_t;

using TokenId = std::int32_t;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

}  // namespace vlm
