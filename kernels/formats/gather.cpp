#include "kernels/formats/gather.h"

#include <algorithm>
#include <array>

#include "kernels/matmul/kernels.h"

namespace vlm::kernels {
namespace {

/// Calls visit(col, values) for each column of the strip at `row`, with a value for each lane.
template <class Visit>
void visit_columns(const KernelTable& table, const WeightMatrix& weights, Index row,
                   const Visit& visit) {
  std::array<std::byte, edge_bytes(kMostLanes, kLongestStep)> edge;
  std::array<float, kMostLanes * kLongestStep> columns;
  for (Index first = 0; first < weights.cols; first += kLongestStep) {
    table.panel.decode(read_strip(weights, table.lanes, row, first, kLongestStep, edge.data()),
                       columns.data());
    const Index count = std::min(kLongestStep, weights.cols - first);
    for (Index col = 0; col < count; ++col) visit(first + col, &columns[col * table.lanes]);
  }
}

void decode_row(const KernelTable& table, const WeightMatrix& weights, Index row, float* output) {
  const WeightMatrix slice = weights.slice_rows(row, 1);
  visit_columns(table, slice, 0, [&](Index col, const float* values) { output[col] = values[0]; });
}

}  // namespace

std::vector<float> to_floats(const WeightMatrix& weights) {
  std::vector<float> values(weights.rows * weights.cols);
  for (Index row = 0; row < weights.rows; ++row) {
    decode_row(all_isas().front().table, weights, row, values.data() + row * weights.cols);
  }
  return values;
}

void gather_rows(Compute& compute, const WeightMatrix& weights, FunctionRef<Index(Index)> choose,
                 Rows output) {
  compute.for_each_row("gather", output.rows, output.cols, [&](Index row, int /*worker*/) {
    const Index chosen = choose(row);
    if (chosen >= 0) decode_row(compute.table(), weights, chosen, output.row(row));
  });
}

void transpose(Compute& compute, const WeightMatrix& weights, Rows output) {
  const Index lanes = compute.table().lanes;
  compute.parallel_for(
      "transpose", ceil_div(weights.rows, lanes), [&](Index strip, int /*worker*/) {
        const Index row = strip * lanes;
        visit_columns(compute.table(), weights, row, [&](Index col, const float* values) {
          std::copy_n(values, std::min(lanes, weights.rows - row), output.row(col) + row);
        });
      });
}

}  // namespace vlm::kernels
