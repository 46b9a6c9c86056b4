#include "bench/kernel_workloads.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/eigen_baseline.h"
#include "bench/operand.h"
#include "bench/random_matrices.h"
#include "kernels/attention/attention.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/image/resample.h"
#include "kernels/matmul/matmul.h"
#include "loaders/image/image.h"
#include "models/layers/common.h"

namespace vlm::bench {
namespace {

using kernels::Arithmetic;
using kernels::Compute;

constexpr std::array kArithmeticNames{"f32", "bf16", "int8"};

class WeightCopies {
 public:
  WeightCopies(MatrixShape shape, Index total_bytes) {
    const auto allocate = [&](Index bytes) {
      return std::span(memory_->emplace_back(bytes).data(), bytes);
    };
    std::mt19937_64 random(1);
    copies_ = {
        synthetic::MatrixMaker{allocate, random}.make(shape.storage, shape.outputs, shape.depth)};
    while (std::ssize(copies_) * copies_[0].bytes() < total_bytes) {
      for_each_array(copies_.emplace_back(copies_[0]), [&](const std::byte*& start, Index bytes) {
        std::byte* copy = allocate(bytes).data();
        std::copy_n(start, bytes, copy);
        start = copy;
      });
    }
  }
  const std::vector<kernels::WeightMatrix>& all() const { return copies_; }

 private:
  using Memory = std::vector<Buffer<std::byte>>;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
  std::vector<kernels::WeightMatrix> copies_;
};

std::string product_name(std::string_view kind, std::string_view type, MatrixShape shape,
                         Index rows) {
  return fmt::format("{}/{}/{}x{}/rows:{}", kind, type, shape.outputs, shape.depth, rows);
}

/// Calls `kernel` for each of the rows of a view, which stay in the caches.
Workload row_kernel(std::string_view name, Index cols,
                    void (*kernel)(const kernels::KernelTable&, float* row, const float* other,
                                   Index cols)) {
  return {fmt::format("rows/{}/{}", name, cols), [=](Compute& compute) {
            const Operand rows(1024, cols);
            const Operand other(1, cols);
            const auto run = [=, &compute] {
              compute.for_each_row("rows", rows->rows, cols, [&](Index row, int /*worker*/) {
                kernel(compute.table(), rows->row(row), other->data, cols);
              });
            };
            return Prepared{run, rows->rows * cols};
          }};
}

/// Runs an activation as the epilogue that it is, over sums that stay in the first-level cache.
template <kernels::Activation Activation, bool Gated>
void activate(const kernels::KernelTable& table, float* row, const float* sums, Index cols) {
  table.stream.finish(sums, {.output = {row, cols / table.lanes, table.lanes},
                             .activation = Activation,
                             .gate = Gated ? sums : nullptr});
}

/// One pass of halving a 12-megapixel photo, with as many taps as Lanczos needs. It runs on one
/// thread.
Workload resize_pass(bool horizontal) {
  return {fmt::format("resize/{}", horizontal ? "horizontal" : "vertical"), [=](Compute& compute) {
            constexpr Index kWidth = 4032;
            constexpr Index kHeight = 3024;
            static constexpr std::array<std::int32_t, 12> kWeights{1 << kernels::kTapWeightBits};
            const Index length = horizontal ? kWidth : kHeight;
            std::vector<kernels::Taps> taps(length / 2);
            for (Index i = 0; i < std::ssize(taps); ++i) {
              taps[i] = {2 * i, std::min(std::ssize(kWeights), length - 2 * i), kWeights.data()};
            }
            const auto input = std::make_shared<loaders::Image>(kWidth, kHeight);
            std::ranges::fill_n(input->mutable_pixels().data, 3 * kWidth * kHeight, 1);
            const auto output = std::make_shared<loaders::Image>(kWidth / (horizontal ? 2 : 1),
                                                                 kHeight / (horizontal ? 1 : 2));
            const auto pass =
                horizontal ? kernels::resample_horizontally : kernels::resample_vertically;
            return Prepared{[=, &compute] {
                              pass(compute.table(), input->pixels(), taps,
                                   output->mutable_pixels());
                            },
                            kWidth * kHeight};
          }};
}

}  // namespace

Workload stored_product(MatrixShape shape, Index rows) {
  const bool few = rows < kernels::kManyRows;
  return {product_name(few ? "stream" : "unpack", shape.storage.name(), shape, rows),
          [=](Compute& compute) {
            const WeightCopies weights(shape, kBeyondCache);
            const auto linears = std::make_shared<std::vector<kernels::Linear>>();
            for (const kernels::WeightMatrix& matrix : weights.all()) {
              linears->emplace_back(matrix, std::vector<float>()).prepare(compute);
            }
            const Operand input(rows, shape.depth);
            const Operand output(rows, shape.outputs);
            auto run = [=, &compute, kept = weights, turn = std::size_t{0}]() mutable {
              kernels::multiply(compute, *input, {{(*linears)[turn++ % linears->size()], *output}},
                                few ? kernels::RowMode::Few : kernels::RowMode::Many);
            };
            return Prepared{std::move(run)};
          }};
}

Workload packed_product(MatrixShape shape, Index rows, Arithmetic arithmetic) {
  return {product_name("packed", kArithmeticNames.at(static_cast<int>(arithmetic)), shape, rows),
          [=](Compute& compute) {
            const auto linear = std::make_shared<kernels::Linear>(
                compute, WeightCopies(shape, 1).all().front(), std::vector<float>(), arithmetic);
            const Operand input(rows, shape.depth);
            const Operand output(rows, shape.outputs);
            return Prepared{[=, &compute] {
              kernels::multiply(compute, *input, {{*linear, *output}});
            }};
          }};
}

Workload eigen_product(MatrixShape shape, Index rows) {
  return {product_name("eigen", "f32", shape, rows), [=](Compute& compute) {
            const Operand weights(shape.outputs, shape.depth);
            const Operand input(rows, shape.depth);
            const Operand output(rows, shape.outputs);
            const Index share = ceil_div(shape.outputs, compute.threads());
            auto run = [=, &compute] {
              compute.tally().add(Arithmetic::F32, rows * shape.outputs * shape.depth, 0);
              compute.parallel_for(
                  "eigen", ceil_div(shape.outputs, share), [&](Index piece, int /*worker*/) {
                    const Index count = std::min(share, shape.outputs - piece * share);
                    eigen_multiply(*input, weights->slice_rows(piece * share, count),
                                   output->slice_cols(piece * share, count));
                  });
            };
            return Prepared{std::move(run)};
          }};
}

Workload view_attention(Index patches, Index heads, Index head_size, Arithmetic scores) {
  return {fmt::format("attention/view/{}/{}x{}/rows:{}",
                      kArithmeticNames.at(static_cast<int>(scores)), heads, head_size, patches),
          [=](Compute& compute) {
            const Operand inputs(3 * patches, heads * head_size);
            auto pages = models::view_pages(compute, heads, head_size, scores);
            auto run = [=, &compute]() mutable {
              const auto part = [&](Index index) {
                return inputs->slice_rows(index * patches, patches);
              };
              const kernels::AttentionSpan span{&pages, 0, part(0), part(1), part(2), part(2)};
              kernels::attend(compute, {&span, 1}, kernels::Mask::None);
            };
            return Prepared{std::move(run)};
          }};
}

Workload cached_attention(Index context, Index rows, kernels::CacheFormat format) {
  // Qwen2 7B's heads.
  constexpr Index kHeadSize = 128;
  constexpr Index kHeads = 4;
  constexpr Index kQueryCols = 28 * kHeadSize;
  return {fmt::format("attention/cached/{}/context:{}/rows:{}", name_of(format), context, rows),
          [=](Compute& compute) {
            const kernels::PageLayout layout = kernels::make_page_layout(kHeadSize, format);
            const Operand old(context, kHeads * kHeadSize);
            const Operand added(rows, kHeads * kHeadSize);
            const Operand queries(rows, kQueryCols);
            const Operand output(rows, kQueryCols);
            const Index bytes = kHeads * layout.bytes * (context + rows) / kernels::kPagePositions;
            std::vector layers(ceil_div(kBeyondCache, bytes),
                               kernels::KeyValuePages(layout, kHeads));
            for (kernels::KeyValuePages& pages : layers) {
              const kernels::AttentionSpan span{&pages, 0, *old, *old};
              kernels::attend(compute, {&span, 1}, kernels::Mask::Causal);
            }
            auto run = [=, &compute, layers = std::move(layers), turn = std::size_t{0}]() mutable {
              const kernels::AttentionSpan span{
                  &layers[turn++ % layers.size()], context, *added, *added, *queries, *output};
              kernels::attend(compute, {&span, 1}, kernels::Mask::Causal);
            };
            return Prepared{std::move(run)};
          }};
}

std::vector<Workload> small_kernels() {
  using Table = const kernels::KernelTable&;
  return {
      row_kernel("rms-norm", 3584,
                 [](Table table, float* row, const float* gain, Index cols) {
                   table.elementwise.rms_norm(row, cols, gain, 1e-6F, row);
                 }),
      row_kernel("layer-norm", 1152,
                 [](Table table, float* row, const float* gain, Index cols) {
                   table.elementwise.layer_norm(row, cols, gain, gain, 1e-6F, row);
                 }),
      row_kernel("rope-halves", 128,
                 [](Table table, float* row, const float* turns, Index cols) {
                   table.elementwise.turn_halves(row, cols, turns);
                 }),
      row_kernel("rope-neighbours", 128,
                 [](Table table, float* row, const float* turns, Index cols) {
                   table.elementwise.turn_neighbours(row, cols, turns);
                 }),
      row_kernel("gelu", 1024, activate<kernels::Activation::Gelu, false>),
      row_kernel("swiglu", 1024, activate<kernels::Activation::None, true>),
      resize_pass(true),
      resize_pass(false),
  };
}

}  // namespace vlm::bench
