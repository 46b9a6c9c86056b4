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

  Pieces(std::span<const Job> jobs, Count count) : jobs_(jobs), count_(count) {
    for (const Job& job : jobs) {
      const Index pieces = count(job);
      size_ += pieces;
      each_ = &job == jobs.data() || pieces == each_ ? pieces : 0;
    }
  }

  Index size() const { return size_; }

  Piece operator[](Index piece) const {
    if (each_ > 0) return {jobs_[piece / each_], piece % each_};
    const Job* job = jobs_.data();
    for (; piece >= count_(*job); ++job) piece -= count_(*job);
    return {*job, piece};
  }

 private:
  std::span<const Job> jobs_;
  Count count_;
  Index size_ = 0;
  Index each_ = 0;  ///< Set if all jobs have as many pieces: there may be too many to search.
};

}  // namespace vlm::kernels
