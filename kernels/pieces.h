#pragma once

#include <span>

#include "base/integers.h"

namespace vlm::kernels {

/// Numbers the pieces of several jobs in order, so that one loop can run them all.
template <class Job, class Count>
class Pieces {
 public:
  struct Piece {
    const Job& job;
    Index index;  ///< Within the job.
  };

  Pieces(std::span<const Job> jobs, Count count) : jobs_(jobs), count_(count) {}

  Index size() const {
    Index total = 0;
    for (const Job& job : jobs_) total += count_(job);
    return total;
  }

  Piece operator[](Index piece) const {
    const Job* job = jobs_.data();
    for (; piece >= count_(*job); ++job) piece -= count_(*job);
    return {*job, piece};
  }

 private:
  std::span<const Job> jobs_;
  Count count_;
};

}  // namespace vlm::kernels
