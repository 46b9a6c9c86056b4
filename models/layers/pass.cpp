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

}  // namespace vlm::models
