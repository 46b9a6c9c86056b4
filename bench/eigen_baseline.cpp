#include "bench/eigen_baseline.h"

#include <Eigen/Core>

namespace vlm::bench {

void eigen_multiply(ConstRows input, ConstRows weights, Rows output) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto map = [](ConstRows rows) {
    return Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>(rows.data, rows.rows, rows.cols,
                                                             rows.stride);
  };
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(output.data, output.rows, output.cols, output.stride)
      .noalias() = map(input) * map(weights).transpose();
}

}  // namespace vlm::bench
