#pragma once

#include <type_traits>

#include "base/integers.h"
#include "base/memory.h"

namespace vlm {

/// A window on row-major values that someone else owns.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = cols;

  T* row(Index index) const { return data + index * stride; }
  MatrixView slice_rows(Index first, Index count) const {
    return {row(first), count, cols, stride};
  }
  MatrixView slice_cols(Index first, Index count) const {
    return {data + first, rows, count, stride};
  }
  operator MatrixView<const T>() const { return {data, rows, cols, stride}; }
};

/// Activations: one row a token.
using Rows = MatrixView<float>;
using ConstRows = MatrixView<const float>;

/// Storage for activations that is reused from call to call, so it allocates only to grow.
class RowBuffer {
 public:
  /// The contents are unspecified, and earlier views are invalid.
  Rows shape(Index rows, Index cols) { return {values_.reserve(rows * cols), rows, cols}; }

 private:
  Buffer<float> values_;
};

}  // namespace vlm
