#include "kernels/formats/strip.h"

#include <algorithm>
#include <cstring>

namespace vlm::kernels {
namespace {

/// What the decoders of rows load at a time. They may load that far past a row's last code.
constexpr Index kLoadBytes = 16;

/// A strip before its codes are found, and the part of it that is inside the matrix.
struct Window {
  Strip strip;
  Index lanes;
  Index rows;
  Index cols;
  std::byte* edge;

  /// Makes the strip a copy, which is `runs` runs of zeros until they are filled in.
  void move_to_edge(Index runs, Index stride) {
    std::memset(edge, 0, runs * stride + kLoadBytes);
    strip.data = edge;
    strip.stride = stride;
  }
};

/// For rows in which `bytes(n)` bytes hold n columns, and whose decoder reads `beyond` more.
void find_rows(Window& window, const std::byte* first_row, Index stride, Index beyond,
               const auto& bytes) {
  Strip& strip = window.strip;
  strip.part_bytes = bytes(kLongestStep);
  const Index start = strip.row * stride + bytes(strip.col);
  const Index end = start + (window.lanes - 1) * stride + bytes(strip.cols) + beyond;
  // Codes of the next row can stand in for padding, but floats might not be finite.
  const bool padded = strip.cols == window.cols || strip.matrix->is_split();
  if (window.rows == window.lanes && padded && end <= strip.matrix->rows * stride) {
    strip.data = first_row + start;
    strip.stride = stride;
    return;
  }
  window.move_to_edge(window.lanes, bytes(strip.cols));
  for (Index lane = 0; lane < window.rows; ++lane) {
    std::memcpy(window.edge + lane * strip.stride, first_row + start + lane * stride,
                bytes(window.cols));
  }
}

/// With an odd width, every other row starts in the middle of a byte.
void copy_odd_pairs(Window& window) {
  Strip& strip = window.strip;
  const WeightMatrix& matrix = *strip.matrix;
  strip.part_bytes = kLongestStep / 2;
  window.move_to_edge(window.lanes, strip.cols / 2);
  for (Index lane = 0; lane < window.rows; ++lane) {
    const Index first = (matrix.first_row + strip.row + lane) * matrix.cols + strip.col;
    for (Index col = 0; col < window.cols; ++col) {
      const std::byte code = matrix.data[(first + col) / 2] << (first + col) % 2 * 4;
      window.edge[lane * strip.stride + col / 2] |= (code & std::byte{0xF0}) >> col % 2 * 4;
    }
  }
}

void find_words(Window& window) {
  Strip& strip = window.strip;
  const WeightMatrix& matrix = *strip.matrix;
  const SplitLayout& split = matrix.split;
  const Index start =
      strip.col * split.bits / 32 * split.stride + 4 * (matrix.first_row + strip.row);
  if (window.rows == window.lanes && window.cols == strip.cols) {
    strip.data = matrix.data + start;
    strip.stride = split.stride;
  } else {
    window.move_to_edge(strip.cols * split.bits / 32, 4 * window.lanes);
    for (Index word = 0; window.rows > 0 && 32 * word < window.cols * split.bits; ++word) {
      std::memcpy(window.edge + word * strip.stride, matrix.data + start + word * split.stride,
                  4 * window.rows);
    }
  }
  strip.part_bytes = kLongestStep * split.bits / 32 * strip.stride;
}

/// The decoder loads 16 rows of each column. It finds its first at `row` modulo 8.
void find_awq(Window& window) {
  Strip& strip = window.strip;
  const WeightMatrix& matrix = *strip.matrix;
  const std::byte* column = matrix.data + strip.col * matrix.split.stride;
  const Index first = matrix.first_row + strip.row;
  if (matrix.first_row % 8 == 0 && strip.row / 8 * 8 + 16 <= matrix.rows &&
      window.cols == strip.cols) {
    strip.data = column + first / 8 * 4;
    strip.stride = matrix.split.stride;
  } else {
    window.move_to_edge(strip.cols, 8);
    for (Index col = 0; col < window.cols; ++col, column += matrix.split.stride) {
      for (Index lane = 0; lane < window.rows; ++lane) {
        const Index from = awq_field(first + lane);
        const Index to = awq_field(strip.row % 8 + lane);
        const std::byte code = column[from / 2] >> from % 2 * 4 & std::byte{0xF};
        window.edge[8 * col + to / 2] |= code << to % 2 * 4;
      }
    }
  }
  strip.part_bytes = kLongestStep * strip.stride;
}

}  // namespace

Index columns_per_scale(const WeightMatrix& matrix) {
  const SplitLayout& split = matrix.split;
  if (split.column_groups != nullptr) return 1;
  // Groups start at sums of these, whose low bits therefore tell.
  const Index starts = split.groups_cross_rows          ? split.group_cols | matrix.cols
                       : split.group_cols < matrix.cols ? split.group_cols
                                                        : 0;
  return starts % 32 == 0 ? 32 : starts % 16 == 0 && split.type != CodeType::E4M3 ? 16 : 1;
}

Strip read_strip(const WeightMatrix& matrix, Index lanes, Index row, Index col, Index cols,
                 std::byte* edge) {
  const Index present_cols = std::min(cols, matrix.cols - col);
  const Index step = step_weights(matrix.format);  // A power of two.
  Window window{{&matrix, row, col, (present_cols + step - 1) & -step},
                lanes,
                std::clamp<Index>(matrix.rows - row, 0, lanes),
                present_cols,
                edge};
  const SplitLayout& split = matrix.split;
  if (!matrix.is_split()) {
    const bool reads_on = may_be_read_in_pairs(matrix.format) && window.strip.cols / step % 2 != 0;
    find_rows(window, matrix.data, matrix.row_bytes(),
              reads_on ? stored_bytes(matrix.format, step) : 0,
              [&](Index weights) { return stored_bytes(matrix.format, weights); });
  } else if (split.layout == CodeLayout::Words) {
    find_words(window);
  } else if (split.layout == CodeLayout::Awq) {
    find_awq(window);
  } else if (split.layout == CodeLayout::SwappedPairs && matrix.cols % 2 != 0) {
    copy_odd_pairs(window);
  } else {
    const Index stride = split.layout == CodeLayout::Rows ? split.stride : matrix.cols / 2;
    find_rows(window, matrix.data + matrix.first_row * stride, stride,
              split.bits % 4 == 0 ? 0 : kLoadBytes,
              [&](Index codes) { return ceil_div(codes * split.bits, 8); });
  }
  return window.strip;
}

}  // namespace vlm::kernels
