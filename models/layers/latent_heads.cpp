#include "models/layers/latent_heads.h"

#include <algorithm>
#include <cstring>

#include "kernels/formats/gather.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

using kernels::WeightFormat;
using kernels::WeightMatrix;

/// Multiplies each head of `input`, whose rows lie end to end, by its own matrix.
void multiply_heads(const Pass& pass, const std::vector<kernels::Linear>& linears, ConstRows input,
                    Rows output) {
  const Index heads = std::ssize(linears);
  std::vector<Index>& picks = pass.workspace.picks;
  std::vector<kernels::Product>& products = pass.workspace.products;
  picks.clear();
  products.clear();
  for (Index head = 0; head < heads; ++head) {
    products.push_back(
        {.linear = linears[head],
         .output = output.slice_cols(head * (output.cols / heads), linears[head].outputs()),
         .first_row = std::ssize(picks)});
    for (Index row = 0; row < input.rows; ++row) picks.push_back(row * heads + head);
  }
  const ConstRows each_head{input.data, input.rows * heads, linears.front().weights().cols,
                            input.cols / heads};
  kernels::multiply(pass.compute, {each_head, picks}, products, pass.mode_going_on());
}

void transpose_halves(const WeightMatrix& weights, std::byte* output) {
  constexpr Index kBytes = 2;
  constexpr Index kBandRows = 8;
  for (Index first = 0; first < weights.rows; first += kBandRows) {
    const Index end = std::min(first + kBandRows, weights.rows);
    for (Index col = 0; col < weights.cols; ++col) {
      for (Index row = first; row < end; ++row) {
        std::memcpy(output + (col * weights.rows + row) * kBytes,
                    weights.data + (row * weights.cols + col) * kBytes, kBytes);
      }
    }
  }
}

}  // namespace

LatentHeads::LatentHeads(const LatentAttentionWeights& weights, Index key_size) {
  const Index value_size = weights.output.matrix.cols / weights.heads;
  for (Index head = 0; head < weights.heads; ++head) {
    if (const auto* split = std::get_if<SplitExpansion>(&weights.expansion)) {
      keys_.push_back(in_place({split->keys[head]}));
      values_.push_back(in_place({split->values[head]}));
    } else {
      const WeightMatrix& joined = std::get<JoinedExpansion>(weights.expansion).matrix;
      const Index first = head * (key_size + value_size);
      stored_keys_.push_back(joined.slice_rows(first, key_size));
      values_.push_back(in_place({joined.slice_rows(first + key_size, value_size)}));
    }
  }
}

/// Floats of 16 bits stay as they are. Anything else becomes f32, which holds it exactly.
void LatentHeads::transpose_keys(kernels::Compute& compute) {
  const Index heads = std::ssize(stored_keys_);
  const WeightMatrix& first = stored_keys_.front();
  const bool halves = first.format == WeightFormat::F16 || first.format == WeightFormat::BF16;
  WeightMatrix all{halves ? first.format : WeightFormat::F32, nullptr, heads * first.cols,
                   first.rows};
  std::byte* memory = transposed_.reserve(all.bytes());
  all.data = memory;
  const auto place_of = [&](Index head) { return memory + head * (all.bytes() / heads); };
  if (halves) {
    compute.parallel_for("transpose", heads, [&](Index head, int /*worker*/) {
      transpose_halves(stored_keys_[head], place_of(head));
    });
  } else {
    for (Index head = 0; head < heads; ++head) {
      kernels::transpose(compute, stored_keys_[head],
                         {reinterpret_cast<float*>(place_of(head)), first.cols, first.rows});
    }
  }
  keys_.reserve(heads);
  for (Index head = 0; head < heads; ++head) {
    keys_.push_back(in_place({all.slice_rows(head * first.cols, first.cols)}));
    kernels::release_pages(stored_keys_[head]);
  }
}

void LatentHeads::absorb_queries(const Pass& pass, ConstRows queries, Rows absorbed) {
  if (keys_.empty()) transpose_keys(pass.compute);
  multiply_heads(pass, keys_, queries, absorbed);
}

void LatentHeads::expand_results(const Pass& pass, ConstRows results, Rows values) const {
  multiply_heads(pass, values_, results, values);
}

}  // namespace vlm::models
