#include "kernels/formats/weights.h"

#include <algorithm>

#include "base/mapped_file.h"
#include "kernels/formats/strip.h"

namespace vlm::kernels {
namespace {

/// The bytes of an array that a slice of a matrix reads.
struct Extent {
  Index first;
  Index end;
};

Extent codes_extent(const WeightMatrix& matrix) {
  if (!matrix.is_split()) return {0, matrix.bytes()};
  const SplitLayout& split = matrix.split;
  const Index first = matrix.first_row;
  const Index end = first + matrix.rows;
  switch (split.layout) {
    case CodeLayout::Rows: return {first * split.stride, end * split.stride};
    case CodeLayout::SwappedPairs: return {first * matrix.cols / 2, ceil_div(end * matrix.cols, 2)};
    case CodeLayout::Words:
      return {4 * first, (ceil_div(matrix.cols * split.bits, 32) - 1) * split.stride + 4 * end};
    case CodeLayout::Awq: break;
  }
  return {first / 8 * 4, (matrix.cols - 1) * split.stride + ceil_div(end, 8) * 4};
}

/// All of a grid, unless it lies row by row.
Extent grid_extent(const WeightMatrix& matrix, const Grid& grid) {
  const Index size = entry_bytes(grid.type);
  const Index end = matrix.first_row + matrix.rows;
  if (&grid == &matrix.split.scales && matrix.split.groups_cross_rows) {
    return {matrix.first_row * matrix.cols / matrix.split.group_cols * size,
            ceil_div(end * matrix.cols, matrix.split.group_cols) * size};
  }
  if (is_packed(grid.type) || grid.row_stride <= grid.group_stride) {
    return {0, std::ssize(grid.bytes)};
  }
  return {matrix.first_row / grid.block_rows * grid.row_stride * size,
          ceil_div(end, grid.block_rows) * grid.row_stride * size};
}

}  // namespace

Index WeightMatrix::split_row_bytes() const {
  Index bits = cols * split.bits;
  for (const Grid* grid : {&split.scales, &split.zeros, &split.biases}) {
    if (!*grid) continue;
    const Index entry_bits = is_packed(grid->type) ? split.bits : 8 * entry_bytes(grid->type);
    bits += ceil_div(cols, split.group_cols) * entry_bits / grid->block_rows;
  }
  return ceil_div(bits, 8);
}

void for_each_array(WeightMatrix& matrix, FunctionRef<void(const std::byte*&, Index)> visit) {
  const auto visit_extent = [&](const std::byte*& array, Extent extent) {
    if (array == nullptr) return;
    const std::byte* start = array + extent.first;
    visit(start, extent.end - extent.first);
    array = start - extent.first;
  };
  SplitLayout& split = matrix.split;
  visit_extent(matrix.data, codes_extent(matrix));
  visit_extent(split.column_groups, {0, 4 * matrix.cols});
  if (split.scales.type == EntryType::Nested) {
    const Extent entries = grid_extent(matrix, split.scales);
    visit_extent(split.nested.values, {0, 4 * NestedScales::kValues});
    visit_extent(split.nested.scales, {entries.first / split.nested.block * 4,
                                       ceil_div(entries.end, split.nested.block) * 4});
  }
  for (Grid* grid : {&matrix.row_factors, &split.scales, &split.zeros, &split.biases}) {
    if (!*grid) continue;
    const Extent extent = grid_extent(matrix, *grid);
    const std::byte* array = grid->bytes.data();
    visit_extent(array, extent);
    grid->bytes = {array, array + extent.end};
  }
}

std::span<const std::byte> codes_of_rows(const WeightMatrix& matrix, Index first, Index count) {
  if (first >= matrix.rows || lies_by_columns(matrix)) return {};
  const WeightMatrix rows = matrix.slice_rows(first, std::min(count, matrix.rows - first));
  const Extent codes = codes_extent(rows);
  return {rows.data + codes.first, rows.data + codes.end};
}

void release_pages(const WeightMatrix& weights) {
  if (!weights.mapped) return;
  const Extent codes = codes_extent(weights);
  release_mapped_pages({weights.data + codes.first, weights.data + codes.end});
}

}  // namespace vlm::kernels
