#include "models/layers/hyper_connection.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/hyper_connection/kernels.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

class HyperConnections final : public Residual {
 public:
  explicit HyperConnections(std::vector<HyperConnectionWeights> weights)
      : weights_(std::move(weights)) {
    for (const HyperConnectionWeights& connection : weights_) {
      projections_.push_back(in_place({connection.projection}));
    }
  }

  void start(const Pass& pass, Index width, FunctionRef<void(Rows)> embed) override {
    const kernels::WeightMatrix& shape = weights_.front().projection;
    width_ = width;
    streams_ = shape.cols / width;
    rows_ = buffer_.shape(rows_of(pass.spans).size(),
                          shape.cols + round_up(shape.rows, kCacheLine / 4));
    results_ = result_buffer_.shape(rows_.rows, width);
    mode_ = pass.mode;
    embed(rows_.slice_cols(0, width));
    for_each_row(pass, [&](Index row) {
      for (Index stream = 1; stream < streams_; ++stream) {
        std::copy_n(rows_.row(row), width, rows_.row(row) + stream * width);
      }
    });
  }

  void read(const Pass& pass, Index sublayer, const RmsNormWeights& norm, Rows input) override {
    const kernels::KernelTable& table = pass.compute.table();
    const kernels::Linear& projection = projections_[sublayer];
    // A product packs a copy of its input, and these rows are wide.
    constexpr Index kProjectedRows = 1024;
    for (Index first = 0; first < rows_.rows; first += kProjectedRows) {
      const Rows some = rows_.slice_rows(first, std::min(kProjectedRows, rows_.rows - first));
      kernels::multiply(pass.compute, some.slice_cols(0, stream_cols()),
                        {{projection, some.slice_cols(stream_cols(), projection.outputs())}}, mode_,
                        deciding_precision(mode_));
    }
    const kernels::StreamMixing mixing = mixing_of(sublayer);
    for_each_row(pass, [&](Index row) {
      table.hyper_connection.read(mixing, rows_.row(row), weights_of(row), input.row(row));
      table.elementwise.rms_norm(input.row(row), width_, norm.gain.data(), norm.epsilon,
                                 input.row(row));
      std::fill_n(results_.row(row), width_, 0.0F);
    });
  }

  void keep_going_on(const Pass& pass) override {
    rows_ = pass.keep_going_on(rows_);
    results_ = results_.slice_rows(0, rows_.rows);
    mode_ = pass.mode_going_on();
  }

  void write(const Pass& pass, Index sublayer, FunctionRef<void(Rows)> add) override {
    add(results_);
    const kernels::StreamMixing mixing = mixing_of(sublayer);
    for_each_row(pass, [&](Index row) {
      pass.compute.table().hyper_connection.write(mixing, weights_of(row), results_.row(row),
                                                  rows_.row(row));
    });
  }

  void merge(const Pass& pass, Rows merged) override {
    const kernels::ElementwiseKernels& kernels = pass.compute.table().elementwise;
    const float share = 1 / static_cast<float>(streams_);
    for_each_row(pass, [&](Index row) {
      float* mean = merged.row(row);
      kernels.scale(rows_.row(row), share, width_, mean);
      for (Index stream = 1; stream < streams_; ++stream) {
        kernels.add_scaled(mean, share, rows_.row(row) + stream * width_, width_, mean);
      }
    });
  }

  Rows carried() override { return rows_.slice_cols(0, stream_cols()); }

 private:
  Index stream_cols() const { return streams_ * width_; }
  float* weights_of(Index row) const { return rows_.row(row) + stream_cols(); }

  kernels::StreamMixing mixing_of(Index sublayer) const {
    const HyperConnectionWeights& weights = weights_[sublayer];
    return {.streams = streams_,
            .width = width_,
            .bias = weights.bias.data(),
            .scales = weights.scales.data(),
            .norm_epsilon = weights.norm_epsilon,
            .epsilon = weights.epsilon,
            .sinkhorn_iterations = weights.sinkhorn_iterations};
  }

  void for_each_row(const Pass& pass, FunctionRef<void(Index)> task) const {
    pass.compute.for_each_row("hyper-connection", rows_.rows, stream_cols(),
                              [&](Index row, int /*worker*/) { task(row); });
  }

  std::vector<HyperConnectionWeights> weights_;
  std::vector<kernels::Linear> projections_;
  Index width_ = 0;
  Index streams_ = 0;
  kernels::RowMode mode_{};
  RowBuffer buffer_, result_buffer_;
  Rows rows_;  ///< The streams, and then the weights of the sublayer that is running.
  Rows results_;
};

}  // namespace

std::unique_ptr<Residual> make_hyper_connections(std::vector<HyperConnectionWeights> weights) {
  constexpr Index kMost = kernels::kMostStreams;
  if (weights.front().projection.rows > kMost * (kMost + 2)) {
    fail(ErrorCode::Unsupported, "hyper-connections of more than {} streams are not supported",
         kMost);
  }
  return std::make_unique<HyperConnections>(std::move(weights));
}

}  // namespace vlm::models
