#pragma once

#include <array>
#include <string_view>

#include "base/integers.h"

namespace vlm::kernels {

/// How work is cut into pieces. These change speed and never results.
struct Tuning {
  /// The weights that a piece of a few-row product streams.
  Index stream_piece_bytes = 32 << 10;
  /// The rows that a piece of a product with packed weights takes.
  Index packed_piece_rows = 264;
  /// The queries that a piece of attention takes.
  Index attention_piece_queries = 96;
};

/// A member of Tuning, for sweeps and profiles.
struct Knob {
  std::string_view name;
  Index Tuning::*value;
  Index least, most;
};

inline constexpr std::array kKnobs{
    Knob{"stream_piece_bytes", &Tuning::stream_piece_bytes, 1, 1 << 24},
    Knob{"packed_piece_rows", &Tuning::packed_piece_rows, 1, 1 << 12},
    Knob{"attention_piece_queries", &Tuning::attention_piece_queries, 1, 1 << 12},
};

}  // namespace vlm::kernels
