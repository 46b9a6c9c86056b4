#include "models/layers/vit_blocks.h"

#include "kernels/attention/attention.h"
#include "models/layers/common.h"

namespace vlm::models {

using kernels::Arithmetic;
using kernels::Compute;

VitBlocks::VitBlocks(Compute& compute, std::span<const VitBlockWeights> weights, Index heads,
                     kernels::Activation activation)
    : head_size_(weights.front().key.matrix.rows / heads),
      activation_(activation),
      early_pages_(view_pages(compute, heads, head_size_, Arithmetic::Bf16)),
      late_pages_(view_pages(compute, heads, head_size_, Arithmetic::Int8)) {
  const auto pack = [&](const LinearWeights& linear) {
    return packed(compute, linear, block_arithmetic(size()));
  };
  for (const VitBlockWeights& block : weights) {
    blocks_.push_back({block.attention_norm, pack(block.query), pack(block.key), pack(block.value),
                       pack(block.output), block.mlp_norm, pack(block.widen), pack(block.narrow)});
  }
}

void VitBlocks::forward(Compute& compute, Scratch& scratch, Rows x, Index first, Index end,
                        const PatchTurns* turns) {
  for (Index index = first; index < end; ++index) {
    add_attention(compute, scratch, index, turns, x);
    add_mlp(compute, scratch, blocks_[index], x);
  }
}

void VitBlocks::add_attention(Compute& compute, Scratch& scratch, Index index,
                              const PatchTurns* turns, Rows x) {
  const Block& block = blocks_[index];
  const Rows normed = scratch.normed.shape(x.rows, x.cols);
  const Rows all = scratch.wide.shape(3 * x.rows, x.cols);
  const Rows queries = all.slice_rows(0, x.rows);
  const Rows keys = all.slice_rows(x.rows, x.rows);
  const Rows values = all.slice_rows(2 * x.rows, x.rows);
  normalize(compute, block.attention_norm, x, normed);
  kernels::multiply(compute, normed,
                    {{block.query, queries}, {block.key, keys}, {block.value, values}});
  if (turns != nullptr) {
    compute.for_each_row("rope", x.rows, 2 * x.cols, [&](Index row, int /*worker*/) {
      for (Index col = 0; col < x.cols; col += head_size_) {
        turns->turn(compute, row, queries.row(row) + col);
        turns->turn(compute, row, keys.row(row) + col);
      }
    });
  }
  kernels::KeyValuePages& pages = index < kFirstInt8Block ? early_pages_ : late_pages_;
  const kernels::AttentionSpan view{&pages, 0, keys, values, queries, queries};
  kernels::attend(compute, {&view, 1}, kernels::Mask::None);
  kernels::multiply(compute, queries, {{.linear = block.output, .output = x, .accumulate = true}});
}

void VitBlocks::add_mlp(Compute& compute, Scratch& scratch, const Block& block, Rows x) const {
  const Rows normed = scratch.normed.shape(x.rows, x.cols);
  const Rows hidden = scratch.wide.shape(x.rows, block.widen.outputs());
  normalize(compute, block.mlp_norm, x, normed);
  kernels::multiply(compute, normed, {{block.widen, hidden, activation_}});
  kernels::multiply(compute, hidden, {{.linear = block.narrow, .output = x, .accumulate = true}});
}

}  // namespace vlm::models
