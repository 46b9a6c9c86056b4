#pragma once

#include <deque>
#include <optional>
#include <random>

#include "base/mapped_file.h"
#include "models/layers/experts/mixture.h"
#include "tests/kernels/support.h"
#include "tests/support/temporary_folder.h"

namespace vlm::test {

/// A layer with a gated shared expert and a clamp that bites. Its routed experts lie in a mapped
/// file, at odd offsets, and take turns among `formats`.
class RandomMixture {
 public:
  static constexpr Index kWidth = 256;
  static constexpr Index kHidden = 256;

  RandomMixture(Index experts, const std::vector<kernels::WeightFormat>& formats);

  std::span<const MappedFile> files() const { return {&*file_, 1}; }
  /// What `weights` add to the residual, in doubles and a row at a time.
  Reference reference(const Reference& input) const;

  models::MixtureWeights weights;

 private:
  const RandomWeights& draw(kernels::WeightFormat format, Index rows, Index cols);
  Reference swiglu(Index index, const Reference& x) const;

  std::mt19937_64 random_{6};
  std::deque<RandomWeights> matrices_;
  std::vector<Reference> decoded_;  ///< Three for each expert and the shared one, then the gates.
  TemporaryFolder folder_;
  std::optional<MappedFile> file_;
};

/// What a layer adds to a residual of ones.
Reference forward(
    const models::FeedForward& layer, kernels::Compute& compute, ConstRows input,
    kernels::RowMode mode, FunctionRef<bool()> cancelled = [] { return false; });

}  // namespace vlm::test
