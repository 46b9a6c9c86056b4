#include "bench/mixer_workloads.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/operand.h"
#include "kernels/attention/selection.h"
#include "kernels/delta_rule/delta_rule.h"
#include "kernels/hyper_connection/kernels.h"

namespace vlm::bench {
namespace {

using kernels::CacheFormat;
using kernels::Compute;
using kernels::KeyValuePages;

constexpr kernels::SelectionRule kRule{.keys = 512, .pool = 4};

Workload delta_rule(Index heads, bool by_channel, Index rows) {
  return {
      fmt::format("delta-rule/by-{}/{}x128/rows:{}", by_channel ? "channel" : "head", heads, rows),
      [=](Compute& compute) {
        constexpr Index kSize = 128;
        const Index width = heads * kSize;
        const Operand taps(4, 3 * width);
        const Operand ones(1, width);
        std::fill_n(ones->data, width, 1.0F);
        const kernels::DeltaRule rule{.key_size = kSize,
                                      .value_size = kSize,
                                      .key_heads = heads,
                                      .value_heads = heads,
                                      .convolution = *taps,
                                      .decay_by_channel = by_channel,
                                      .decay_bias = ones->data,
                                      .decay_rates = ones->data,
                                      .bounded_decay = by_channel,
                                      .lower_bound = -5,
                                      .norm_gain = ones->data,
                                      .norm_epsilon = 1e-6F,
                                      .silu_gate = !by_channel};
        const Operand inputs(rows, 5 * width + heads);
        const Operand output(rows, width);
        const Index floats = heads * rule.head_state();
        const Index copies = kBeyondCache / (floats * Index{sizeof(float)});
        const auto states = std::make_shared<Buffer<float>>(copies * floats);
        std::fill_n(states->data(), states->size(), 0.0F);
        auto run = [=, &compute, held = std::array{taps, ones}, turn = Index{0}]() mutable {
          turn += 2;
          const kernels::DeltaSpan span{.projected = inputs->slice_cols(0, 3 * width),
                                        .decays = inputs->slice_cols(3 * width, width),
                                        .strengths = inputs->slice_cols(5 * width, heads),
                                        .gates = inputs->slice_cols(4 * width, width),
                                        .output = *output,
                                        .before = states->data() + turn % copies * floats,
                                        .after = states->data() + (turn + 1) % copies * floats};
          kernels::advance(compute, rule, {&span, 1});
        };
        return Prepared{std::move(run), rows};
      }};
}

/// Enough layers' pages of random rows that they come from main memory when used in turn.
std::vector<KeyValuePages> fill_layers(Compute& compute, const kernels::PageLayout& layout,
                                       Index rows) {
  const KeyValuePages empty(layout, 1);
  std::vector layers(ceil_div(kBeyondCache, empty.bytes_for(rows)), empty);
  const Operand keys(rows, layout.head_size);
  for (KeyValuePages& pages : layers) {
    const kernels::AttentionSpan span{&pages, 0, *keys};
    kernels::store(compute, {&span, 1});
  }
  return layers;
}

/// Chooses positions for the last `rows` of a sequence.
class Chooser {
 public:
  Chooser(Compute& compute, Index length, Index rows)
      : first_position_(length - rows),
        layers_(fill_layers(compute, kernels::make_key_layout(kSize, CacheFormat::F16),
                            length / kRule.pool)),
        queries_(rows, kHeads * kSize),
        weights_(rows, kHeads),
        chosen_(rows * (1 + kRule.most_positions())) {}

  kernels::Selection choose(Compute& compute) {
    const kernels::Selection selection{chosen_.data(), queries_->rows, 1 + kRule.most_positions()};
    kernels::select_positions(
        compute, kRule,
        {layers_[turn_++ % layers_.size()], first_position_, *queries_, *weights_, selection});
    return selection;
  }

 private:
  static constexpr Index kHeads = 32;
  static constexpr Index kSize = 128;

  Index first_position_;
  std::vector<KeyValuePages> layers_;
  Operand queries_, weights_;
  std::vector<std::int32_t> chosen_;
  std::size_t turn_ = 0;
};

Workload selection(Index context, Index rows) {
  return {fmt::format("indexer/context:{}/rows:{}", context, rows), [=](Compute& compute) {
            const auto chooser = std::make_shared<Chooser>(compute, context + rows, rows);
            return Prepared{[=, &compute] { chooser->choose(compute); }, rows};
          }};
}

Workload latent_attention(Index context, Index rows, CacheFormat format) {
  return {fmt::format("attention/latent/{}/context:{}/rows:{}", name_of(format), context, rows),
          [=](Compute& compute) {
            constexpr Index kHeads = 64;
            constexpr Index kLatent = 512;
            const auto chooser = std::make_shared<Chooser>(compute, context + rows, rows);
            const kernels::Selection chosen = context + rows > kRule.most_positions()
                                                  ? chooser->choose(compute)
                                                  : kernels::Selection{};
            auto layers = fill_layers(compute, kernels::make_latent_layout(kLatent, 0, format),
                                      context + rows);
            const Operand added(rows, kLatent);
            const Operand queries(rows, kHeads * kLatent);
            const Operand output(rows, kHeads * kLatent);
            auto run = [=, &compute, held = chooser, layers = std::move(layers),
                        turn = std::size_t{0}]() mutable {
              const kernels::AttentionSpan span{
                  &layers[turn++ % layers.size()], context, *added, {}, *queries, *output, chosen};
              kernels::attend_to_latents(
                  compute, {&span, 1}, 1.0F / 16,
                  rows < kernels::kManyRows ? kernels::RowMode::Few : kernels::RowMode::Many);
            };
            return Prepared{std::move(run), rows};
          }};
}

Workload hyper_connection(Index rows) {
  return {fmt::format("hyper-connection/4x4096/rows:{}", rows), [=](Compute& compute) {
            constexpr Index kStreams = 4;
            constexpr Index kWidth = 4096;
            const Operand streams(rows, kStreams * kWidth);
            const Operand inputs(rows, kWidth);
            const Operand results(rows, kWidth);
            const Operand constants(2, kStreams * (kStreams + 2));
            const auto run = [=, &compute] {
              const kernels::StreamMixing mixing{
                  kStreams, kWidth, constants->row(0), constants->row(1), 1e-5F, 1e-6F, 20};
              compute.for_each_row("rows", rows, streams->cols, [&](Index row, int /*worker*/) {
                const kernels::HyperConnectionKernels& kernels = compute.table().hyper_connection;
                std::array<float, kStreams*(kStreams + 2)> weights{};
                kernels.read(mixing, streams->row(row), weights.data(), inputs->row(row));
                kernels.write(mixing, weights.data(), results->row(row), streams->row(row));
              });
            };
            return Prepared{run, rows};
          }};
}

}  // namespace

std::vector<Workload> mixer_kernels() {
  std::vector<Workload> suite;
  for (const Index rows : {1, 256}) {
    suite.push_back(delta_rule(16, false, rows));
    suite.push_back(delta_rule(64, true, rows));
    suite.push_back(hyper_connection(rows));
    suite.push_back(selection(32000, rows));
    suite.push_back(latent_attention(1792, rows, CacheFormat::F16));
    suite.push_back(latent_attention(32000, rows, CacheFormat::F16));
    suite.push_back(latent_attention(32000, rows, CacheFormat::Int8Hadamard));
  }
  return suite;
}

}  // namespace vlm::bench
