#include "models/layers/rope.h"

#include <cmath>

#include "kernels/elementwise/kernels.h"

namespace vlm::models {

void RopeTurns::prepare(kernels::Compute& compute, const Rope& rope, std::span<const Span> spans) {
  if (rope_ != nullptr && *rope_ == rope) return;
  const auto rows = rows_of(spans);
  const Index pairs = std::ssize(rope.frequencies);
  const bool halves = rope.pairing == Rope::Pairing::Halves;
  turns_ = buffer_.shape(rows.size(), 2 * pairs);
  constexpr Index kSineCost = 100;
  compute.for_each_row(
      "rope angles", turns_.rows, pairs * kSineCost, [&](Index row, int /*worker*/) {
        const auto [span, index] = rows[row];
        float* turns = turns_.row(row);
        for (Index pair = 0; pair < pairs; ++pair) {
          const Index axis = rope.axes.empty() ? 0 : rope.axes[pair];
          const Index position =
              span.positions.empty() ? span.start() + index : span.positions[index][axis];
          // In f32, as the references do.
          const float angle = static_cast<float>(position) * rope.frequencies[pair];
          turns[halves ? pair : 2 * pair] = std::cos(angle) * rope.attention_factor;
          turns[halves ? pairs + pair : 2 * pair + 1] = std::sin(angle) * rope.attention_factor;
        }
      });
  rope_ = &rope;
}

void RopeTurns::turn(const kernels::Compute& compute, Index row, float* head) const {
  const kernels::ElementwiseKernels& kernels = compute.table().elementwise;
  const bool halves = rope_->pairing == Rope::Pairing::Halves;
  (halves ? kernels.turn_halves : kernels.turn_neighbours)(head, turns_.cols, turns_.row(row));
}

void RopeTurns::turn_heads(kernels::Compute& compute, Rows rows, Index head_size,
                           Index first) const {
  compute.for_each_row("rope", rows.rows, rows.cols, [&](Index row, int /*worker*/) {
    for (Index col = first; col < rows.cols; col += head_size)
      turn(compute, row, rows.row(row) + col);
  });
}

}  // namespace vlm::models
