#include "kernels/formats/regroup.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/formats/strip.h"

namespace vlm::kernels {
namespace {

/// The same word of some rows. The loops over it are short enough to become vector instructions.
constexpr Index kRows = 32;
using WordOfRows = std::array<std::uint32_t, kRows>;

/// The columns by group, or nothing unless every group but the last is full.
std::vector<std::int32_t> order_by_group(const WeightMatrix& weights) {
  const Index size = weights.split.group_cols;
  std::vector<std::int32_t> order(weights.cols);
  std::vector<Index> filled(ceil_div(weights.cols, size));
  for (std::int32_t col = 0; col < weights.cols; ++col) {
    std::int32_t group = 0;
    std::memcpy(&group, weights.split.column_groups + Index{4} * col, sizeof group);
    const Index place = group * size + filled[group];
    if (++filled[group] > size || place >= weights.cols) return {};
    order[place] = col;
  }
  return order;
}

/// `to` starts as zeros.
void reorder_fields(const WordOfRows* from, std::span<const std::int32_t> order, int bits,
                    WordOfRows* to) {
  const std::uint32_t mask = (1U << bits) - 1;
  for (Index col = 0; col < std::ssize(order); ++col) {
    const Index source = Index{order[col]} * bits;
    const Index target = col * bits;
    WordOfRows fields = from[source / 32];
    for (std::uint32_t& field : fields) field = field >> source % 32 & mask;
    if (source % 32 + bits > 32) {
      for (Index i = 0; i < kRows; ++i)
        fields[i] |= from[source / 32 + 1][i] << (32 - source % 32) & mask;
    }
    for (Index i = 0; i < kRows; ++i) to[target / 32][i] |= fields[i] << target % 32;
    if (target % 32 + bits > 32) {
      for (Index i = 0; i < kRows; ++i) to[target / 32 + 1][i] = fields[i] >> (32 - target % 32);
    }
  }
}

}  // namespace

std::unique_ptr<Regrouped> regroup(Compute& compute, const WeightMatrix& weights) {
  const SplitLayout& split = weights.split;
  if (split.column_groups == nullptr) return nullptr;
  auto copy = std::make_unique<Regrouped>(Regrouped{weights, order_by_group(weights)});
  copy->matrix.mapped = false;
  copy->matrix.split.column_groups = nullptr;
  if (copy->order.empty() || columns_per_scale(copy->matrix) == 1) return nullptr;

  // The copy lies in Rows, whatever the original's layout. That streams best.
  const Index words = ceil_div(weights.cols * split.bits, 32);
  std::byte* codes = copy->codes.reserve(weights.rows * words * 4);
  copy->matrix.split.layout = CodeLayout::Rows;
  copy->matrix.split.stride = 4 * words;
  copy->matrix.data = codes - weights.first_row * words * 4;

  const Index row_step = split.layout == CodeLayout::Words ? 4 : split.stride;
  const Index word_step = split.layout == CodeLayout::Words ? split.stride : 4;
  const Scratch scratch = compute.scratch(0, 2 * words * Index{sizeof(WordOfRows)});
  compute.parallel_for("regroup", ceil_div(weights.rows, kRows), [&](Index piece, int worker) {
    auto* from = reinterpret_cast<WordOfRows*>(scratch.of_worker(worker));
    WordOfRows* to = from + words;
    std::fill_n(from, 2 * words, WordOfRows{});
    const Index first = piece * kRows;
    const Index rows = std::min(kRows, weights.rows - first);
    const std::byte* source = weights.data + (weights.first_row + first) * row_step;
    for (Index word = 0; word < words; ++word) {
      for (Index row = 0; row < rows; ++row) {
        std::memcpy(&from[word][row], source + word * word_step + row * row_step, 4);
      }
    }
    reorder_fields(from, copy->order, split.bits, to);
    for (Index row = 0; row < rows; ++row) {
      for (Index word = 0; word < words; ++word) {
        std::memcpy(codes + 4 * ((first + row) * words + word), &to[word][row], 4);
      }
    }
  });
  return copy;
}

}  // namespace vlm::kernels
