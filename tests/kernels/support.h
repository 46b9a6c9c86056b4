#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <deque>
#include <random>
#include <span>

#include "base/matrix.h"
#include "bench/storage.h"
#include "kernels/compute.h"
#include "kernels/formats/weights.h"

namespace vlm::test {

/// The ISA that VLM_ISA names. CTest runs the tests once for each; if this CPU lacks it, the
/// program ends with the status that CTest shows as skipped.
const kernels::Isa& tested_isa();

/// Bytes that end at a page which may not be touched.
class GuardedBytes {
 public:
  explicit GuardedBytes(Index size);
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

using Reference = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Reference to_reference(ConstRows rows);
bool same_bits(ConstRows a, ConstRows b);

/// Normal values before a guard page.
class RandomRows {
 public:
  RandomRows(Index rows, Index cols, std::mt19937_64& random, float deviation = 1);

  Rows view() const { return view_; }
  Reference reference() const { return to_reference(view_); }

 private:
  GuardedBytes memory_;
  Rows view_;
};

/// Random weights, with a guard page after each of their arrays.
class RandomWeights {
 public:
  RandomWeights(synthetic::Storage storage, Index rows, Index cols, std::mt19937_64& random,
                float size = 1);

  const kernels::WeightMatrix& matrix() const { return matrix_; }
  /// Split matrices are decoded one weight at a time, with none of the kernels' code. GGUF's types
  /// get the portable decoder's values, which test_gguf_types.py compares with the gguf package's.
  Reference reference() const;

 private:
  std::deque<GuardedBytes> arrays_;
  kernels::WeightMatrix matrix_;
};

}  // namespace vlm::test
