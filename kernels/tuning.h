#pragma once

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

}  // namespace vlm::kernels
