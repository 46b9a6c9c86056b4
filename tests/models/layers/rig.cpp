#include "tests/models/layers/rig.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <catch2/catch.hpp>
#include <cmath>

#include "base/error.h"

namespace vlm::test {
namespace {

using models::Sequence;
using models::Span;

struct NoFeedForward final : models::FeedForward {
  void forward(const models::Pass& /*pass*/, ConstRows /*input*/, Rows /*rows*/) const override {}
};

models::RmsNormWeights plain_norm(Index size) { return {std::vector<float>(size, 1), 1e-5F}; }

}  // namespace

Rig::Rig(Index width, Index rows)
    : embeddings_(rows, width, random_), ids_(rows), identity_(width * width) {
  for (Index row = 0; row < rows; ++row) embedding_rows_.push_back(embeddings_.view().row(row));
  for (Index i = 0; i < width; ++i) identity_[i * width + i] = 1;
  weights_.head = weights_.embeddings = kernels::as_weights({identity_.data(), width, width});
  weights_.final_norm = plain_norm(width);
}

models::LinearWeights Rig::linear(Index outputs, Index inputs, float gain,
                                  kernels::WeightFormat stored) {
  const float size = gain * std::sqrt(3.0F / static_cast<float>(inputs));
  return {matrices_.emplace_back(stored, outputs, inputs, random_, size).matrix()};
}

std::vector<float> Rig::vector(Index size, float mean, float deviation) {
  std::vector<float> values(size);
  std::ranges::generate(values, [&] { return std::normal_distribution(mean, deviation)(random_); });
  return values;
}

models::DecoderLayer& Rig::add(std::unique_ptr<models::Mixer> mixer, Definition definition) {
  definitions_.push_back(std::move(definition));
  weights_.layers.push_back({weights_.final_norm, std::move(mixer), weights_.final_norm,
                             std::make_unique<NoFeedForward>()});
  return weights_.layers.back();
}

models::Decoder& Rig::decoder() {
  if (!decoder_) decoder_.emplace(std::move(weights_));
  return *decoder_;
}

Reference Rig::expected() const {
  Reference x = embeddings_.reference();
  const models::RmsNormWeights norm = plain_norm(x.cols());
  for (const Definition& definition : definitions_) x += definition(rms_norm(norm, x));
  return rms_norm(norm, x);
}

Span Rig::span(Sequence& sequence, Index first, Index count) const {
  Span span{&sequence, std::span(ids_).subspan(first, count),
            std::span(embedding_rows_).subspan(first, count), count};
  if (!positions.empty()) span.positions = std::span(positions).subspan(first, count);
  return span;
}

Reference Rig::run(std::initializer_list<Span> spans) {
  kernels::Compute compute(threads, precision, tested_isa());
  Reference logits;
  compute.run([&] { logits = to_reference(decoder().forward(compute, spans, mode)); });
  return logits;
}

Reference Rig::run_at_once() {
  Sequence sequence = decoder().new_sequence(format);
  return run({span(sequence, 0, std::ssize(ids_))});
}

void Rig::check_repeatable() {
  const Index rows = std::ssize(ids_);
  const Reference whole = run_at_once();
  threads = 3;
  check_tentative_rows(whole);
  check_taps(whole);

  // One sequence goes token by token, beside another that is ahead and takes longer steps.
  Sequence slow = decoder().new_sequence(format);
  Sequence fast = decoder().new_sequence(format);
  for (Index step = 1; fast.length() + step <= rows; step += 2) {
    const Index behind = slow.length();
    const Index ahead = fast.length();
    const Reference both = run({span(slow, behind, 1), span(fast, ahead, step)});
    REQUIRE(largest_error(both.topRows(1), whole.middleRows(behind, 1)) == 0);
    REQUIRE(largest_error(both.bottomRows(step), whole.middleRows(ahead, step)) == 0);
  }

  // A fork at each place in a pool, whose origin then takes other rows.
  for (Index length = rows - 13; length < rows - 9; ++length) {
    Span start = span(slow, slow.length(), length - slow.length());
    start.logit_rows = 0;
    run({start});
    Sequence fork = slow.fork(length);
    Sequence other = slow.fork(length);
    for (const Index first : {0, 3, 6}) run({span(other, first, 3)});
    Span rest = span(fork, length, rows - length);
    rest.logit_rows = 2;
    REQUIRE(largest_error(run({rest}), whole.bottomRows(2)) == 0);
  }

  // Other rows, cancelled later and later until they get through.
  kernels::Compute compute(1, precision, tested_isa());
  for (int allowed = 0;; allowed += 1 + allowed / 8) {
    Sequence sequence = slow.fork(slow.length());
    run({span(sequence, sequence.length(), 1)});
    const Span others = span(sequence, 0, 5);
    std::atomic<int> checks = 0;
    try {
      compute.run(
          [&] {
            decoder().forward(compute, {&others, 1}, mode);
          },
          [&] { return checks++ >= allowed; });
      break;
    } catch (const Error& error) {
      REQUIRE(error.code() == ErrorCode::Cancelled);
    }
    const Index left = rows - sequence.length();
    REQUIRE(largest_error(run({span(sequence, rows - left, left)}), whole.bottomRows(left)) == 0);
  }
}

/// Two sequences go through the rows, each block followed by others that are then rejected.
void Rig::check_tentative_rows(const Reference& whole) {
  constexpr Index kBlock = 7;
  const Index rows = std::ssize(ids_);
  kernels::Compute compute(threads, precision, tested_isa());
  std::array sequences{decoder().new_sequence(format), decoder().new_sequence(format)};
  for (Index round = 0; std::max(sequences[0].length(), sequences[1].length()) + kBlock <= rows;
       ++round) {
    const std::array kept{round % (kBlock + 1), (3 * round + 5) % (kBlock + 1)};
    std::array<std::array<const float*, kBlock>, 2> inputs{};
    std::array<Span, 2> spans;
    for (int i = 0; i < 2; ++i) {
      spans[i] = span(sequences[i], sequences[i].length(), kBlock);
      for (Index row = 0; row < kBlock; ++row) {
        inputs[i][row] = row < kept[i] ? spans[i].embeddings[row] : embedding_rows_[row];
      }
      spans[i].embeddings = inputs[i];
      spans[i].tentative = true;
    }
    Reference logits;
    compute.run([&] {
      logits = to_reference(decoder().forward(compute, spans, mode));
      decoder().commit(compute, spans, kept);
    });
    for (int i = 0; i < 2; ++i) {
      REQUIRE(logits.middleRows(i * kBlock, kept[i]) ==
              whole.middleRows(sequences[i].length() - kept[i], kept[i]));
    }
  }
}

void Rig::check_taps(const Reference& whole) {
  const Index rows = std::ssize(ids_);
  const Index width = whole.cols();
  decoder().tap(std::array{decoder().layers(), Index{-1}, decoder().layers() - 1});
  Sequence sequence = decoder().new_sequence(format);
  Span start = span(sequence, 0, rows - 3);
  start.logit_rows = 1;
  REQUIRE(largest_error(run({start}), whole.middleRows(rows - 4, 1)) == 0);
  const Reference taps = to_reference(decoder().taps());
  REQUIRE(largest_error(run({span(sequence, rows - 3, 3)}), whole.bottomRows(3)) == 0);
  REQUIRE(largest_error(run_at_once(), whole) == 0);
  REQUIRE(largest_error(to_reference(decoder().taps()).topRows(rows - 3), taps) == 0);
  decoder().tap({});

  constexpr double kRounding = 1e-5;
  CHECK(largest_error(taps.middleCols(width, width), embeddings_.reference().topRows(rows - 3)) <
        kRounding);
  CHECK(largest_error(rms_norm(plain_norm(width), taps.rightCols(width)), taps.leftCols(width)) <
        kRounding);
  CHECK(largest_error(taps.rightCols(width), taps.leftCols(width)) > 0.01);
  if (precision == kernels::Precision::Exact) {
    CHECK(largest_error(taps.leftCols(width), whole.topRows(rows - 3)) < 10 * kRounding);
  }
}

Reference to_reference(const kernels::WeightMatrix& weights) {
  return to_reference(ConstRows{kernels::to_floats(weights).data(), weights.rows, weights.cols});
}

Reference times_transposed(const Reference& a, const Reference& b) {
  return a.lazyProduct(b.transpose());
}

Reference project(const models::LinearWeights& weights, const Reference& x) {
  return times_transposed(x, to_reference(weights.matrix));
}

Reference rms_norm(const models::RmsNormWeights& weights, Reference x) {
  for (Index row = 0; row < x.rows(); ++row) {
    const double mean = x.row(row).squaredNorm() / static_cast<double>(x.cols());
    for (Index col = 0; col < x.cols(); ++col) {
      x(row, col) *= weights.gain[col] / std::sqrt(mean + weights.epsilon);
    }
  }
  return x;
}

Reference sigmoid(const Reference& x) {
  return x.unaryExpr([](double value) { return 1 / (1 + std::exp(-value)); });
}

Reference softmax(const Reference& x) {
  const double top = x.maxCoeff();
  const Reference weights = x.unaryExpr([&](double value) { return std::exp(value - top); });
  return weights / weights.sum();
}

Reference turn(const models::Rope& rope, Reference head,
               const std::vector<models::Position>& positions) {
  const Index pairs = std::ssize(rope.frequencies);
  const bool halves = rope.pairing == models::Rope::Pairing::Halves;
  for (Index row = 0; row < head.rows(); ++row) {
    for (Index pair = 0; pair < pairs; ++pair) {
      const Index position = positions.empty() ? row : positions[row][rope.axes[pair]];
      const double angle = static_cast<float>(position) * rope.frequencies[pair];
      double& a = head(row, halves ? pair : 2 * pair);
      double& b = head(row, halves ? pairs + pair : 2 * pair + 1);
      std::tie(a, b) =
          std::pair((a * std::cos(angle) - b * std::sin(angle)) * rope.attention_factor,
                    (b * std::cos(angle) + a * std::sin(angle)) * rope.attention_factor);
    }
  }
  return head;
}

models::Rope some_rope(Index pairs, models::Rope::Pairing pairing) {
  models::Rope rope{.pairing = pairing};
  for (Index pair = 0; pair < pairs; ++pair) {
    rope.frequencies.push_back(std::pow(0.6F, static_cast<float>(pair)));
  }
  return rope;
}

double largest_error(const Reference& got, const Reference& expected) {
  REQUIRE(got.rows() == expected.rows());
  return (got - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace vlm::test
