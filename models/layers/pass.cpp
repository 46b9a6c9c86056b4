#include "models/layers/pass.h"

#include <algorithm>

namespace vlm::models {

Rows Pass::keep_going_on(Rows rows) const {
  Index kept = 0;
  Index end = 0;
  for (const Span& span : spans) {
    end += std::ssize(span.ids);
    for (Index row = end - rows_going_on(span); row < end; ++row, ++kept) {
      if (row != kept) std::copy_n(rows.row(row), rows.cols, rows.row(kept));
    }
  }
  return rows.slice_rows(0, kept);
}

RecurrentState Pass::recurrent_state(const Span& span) const {
  float* after = span.sequence->next_recurrent_->data() + recurrent_offset;
  return {span.earlier_rows > 0 ? after : span.sequence->recurrent_->data() + recurrent_offset,
          after};
}

void Pass::leave_trace(ConstRows rows, Index col) const {
  if (trace.rows == 0) return;
  copy_rows(compute, rows, trace.slice_rows(first_row, rows.rows).slice_cols(col, rows.cols));
}

void copy_rows(kernels::Compute& compute, ConstRows from, Rows to) {
  compute.for_each_row("copy", from.rows, from.cols, [&](Index row, int /*worker*/) {
    std::copy_n(from.row(row), from.cols, to.row(row));
  });
}

}  // namespace vlm::models
