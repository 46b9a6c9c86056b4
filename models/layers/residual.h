#pragma once

#include <memory>

#include "models/layers/pass.h"
#include "models/layers/weights.h"

namespace vlm::models {

/// What a pass's rows carry from one sublayer to the next, and the rule by which sublayers read and
/// change it. Sublayers are numbered in the order in which they run.
class Residual {
 public:
  virtual ~Residual() = default;
  /// `embed` is given the rows to fill.
  virtual void start(const Pass& pass, Index width, FunctionRef<void(Rows)> embed) = 0;
  /// Writes a sublayer's input.
  virtual void read(const Pass& pass, Index sublayer, const RmsNormWeights& norm, Rows input) = 0;
  /// Drops the rows that do not go on.
  virtual void keep_going_on(const Pass& pass) = 0;
  /// `add` is given the rows to which the sublayer adds its result.
  virtual void write(const Pass& pass, Index sublayer, FunctionRef<void(Rows)> add) = 0;
  /// Writes the rows at the decoder's width: the final norm's input, or a drafter's.
  virtual void merge(const Pass& pass, Rows merged) = 0;
  /// All that the rows carry between sublayers, to save and restore.
  virtual Rows carried() = 0;
};

/// The sum of the embedding and every sublayer's result.
std::unique_ptr<Residual> make_plain_residual();

}  // namespace vlm::models
