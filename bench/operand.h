#pragma once

// What the kernels' workloads share.

#include <array>
#include <memory>
#include <random>
#include <string_view>

#include "base/matrix.h"
#include "bench/random_weights.h"
#include "kernels/options.h"

namespace vlm::bench {

/// Enough copies of an operand to fill this many bytes come from main memory when used in turn.
inline constexpr Index kBeyondCache = 512 << 20;

/// Random rows, shared so that a Prepared can hold them.
class Operand {
 public:
  Operand(Index rows, Index cols) : rows_(buffer_->shape(rows, cols)) {
    std::mt19937_64 random(rows);
    synthetic::fill_normal(rows_, random);
  }
  Rows operator*() const { return rows_; }
  const Rows* operator->() const { return &rows_; }

 private:
  std::shared_ptr<RowBuffer> buffer_ = std::make_shared<RowBuffer>();
  Rows rows_;
};

inline std::string_view name_of(kernels::CacheFormat format) {
  constexpr std::array kNames{"f32", "f16", "int8", "int8-hadamard"};
  return kNames.at(static_cast<int>(format));
}

}  // namespace vlm::bench
