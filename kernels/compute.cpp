#include "kernels/compute.h"

#include <omp.h>

#include <algorithm>
#include <cmath>

#include "base/cpu.h"
#include "base/error.h"
#include "kernels/team.h"

namespace vlm::kernels {

int runnable_threads(int asked) {
  const double cpus = omp_get_num_procs();
  const double granted = std::ceil(cgroup_cpu_quota("/").value_or(cpus));
  return static_cast<int>(std::min({static_cast<double>(asked), cpus, granted}));
}

Compute::Compute(int threads, Precision precision, const Isa& isa)
    : isa_(isa), precision_(precision) {
  if (threads < 0 || threads > kMostThreads) {
    fail(ErrorCode::InvalidArgument, "cannot use {} threads: give 1 to {}, or 0 for one a core",
         threads, kMostThreads);
  }
  team_ = std::make_unique<Team>(threads > 0 ? threads : default_thread_count());
}

Compute::~Compute() = default;

int Compute::threads() const { return team_->size(); }

void Compute::run(FunctionRef<void()> work) {
  run(work, [] { return false; });
}

void Compute::run(FunctionRef<void()> work, FunctionRef<bool()> cancelled) {
  team_->lead(work, cancelled);
}

void Compute::parallel_for(const char* name, Index pieces, FunctionRef<void(Index, int)> task) {
  if (pieces == 0) return;
  if (observer_ != nullptr) observer_->loop_started(name, pieces);
  const bool completed = team_->share(pieces, task);
  if (observer_ != nullptr) observer_->loop_ended();
  if (!completed) fail(ErrorCode::Cancelled, "cancelled");
}

void Compute::for_each_row(const char* name, Index rows, Index values,
                           FunctionRef<void(Index, int)> task) {
  constexpr Index kPieceValues = 16384;  // Any less is quicker done than handed over.
  const Index piece_rows = ceil_div(kPieceValues, values);
  parallel_for(name, ceil_div(rows, piece_rows), [&](Index piece, int worker) {
    const Index end = std::min(rows, (piece + 1) * piece_rows);
    for (Index row = piece * piece_rows; row < end; ++row) task(row, worker);
  });
}

Scratch Compute::scratch(Index shared_bytes, Index worker_bytes) {
  // A page each, as hardware prefetchers would otherwise pull in a neighbour's lines.
  constexpr Index kPage = 4096;
  const Index stride = round_up(worker_bytes, kPage);
  std::byte* start = scratch_.reserve(threads() * stride + shared_bytes);
  return {start + threads() * stride, start, stride};
}

}  // namespace vlm::kernels
