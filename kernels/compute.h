#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "base/function_ref.h"
#include "base/integers.h"
#include "base/memory.h"
#include "kernels/options.h"
#include "kernels/table.h"
#include "kernels/tuning.h"

namespace vlm::kernels {

class Team;

/// Told of each parallel loop as it starts and ends.
class LoopObserver {
 public:
  virtual ~LoopObserver() = default;
  virtual void loop_started(const char* name, Index pieces) = 0;
  virtual void loop_ended() = 0;
};

/// The work that products and attention were asked for, to set against the hardware's limits.
struct Tally {
  std::array<double, 3> operations{};  ///< By Arithmetic. A multiply-add counts as two.
  double streamed_bytes = 0;           ///< Stored weights, keys and values.

  void add(Arithmetic arithmetic, Index multiply_adds, Index bytes) {
    operations[static_cast<int>(arithmetic)] += 2 * static_cast<double>(multiply_adds);
    streamed_bytes += static_cast<double>(bytes);
  }
};

/// Memory that an operation may use until it returns: one block for all, and one for each worker.
struct Scratch {
  std::byte* shared;
  std::byte* first_worker;
  Index worker_stride;

  std::byte* of_worker(int worker) const { return first_worker + worker * worker_stride; }
};

/// `asked`, or as many threads as can run at once if that is fewer. More would only wait for each
/// other: eight on two cores halve the speed of decode.
int runnable_threads(int asked);

/// What every operation runs on: one ISA's kernels, a team of threads and their scratch memory.
/// One thread uses it at a time.
class Compute {
 public:
  static constexpr int kMostThreads = 1024;

  /// Zero threads means one for each core.
  Compute(int threads, Precision precision, const Isa& isa = default_isa());
  ~Compute();

  /// Calls `work` on this thread with the team standing by. Operations may be called only there.
  /// Once `cancelled` returns true, the operation under way throws a Cancelled error.
  void run(FunctionRef<void()> work);
  void run(FunctionRef<void()> work, FunctionRef<bool()> cancelled);

  /// Calls task(piece, worker) for each piece, in any order. `name` labels it in a profile.
  void parallel_for(const char* name, Index pieces, FunctionRef<void(Index, int)> task);

  /// Calls task(row, worker) for each of `rows` rows that take about `values` values of work each.
  void for_each_row(const char* name, Index rows, Index values, FunctionRef<void(Index, int)> task);

  /// Allocates only when it is asked for more than ever before.
  Scratch scratch(Index shared_bytes, Index worker_bytes);

  int threads() const;
  Precision precision() const { return precision_; }
  std::string_view isa() const { return isa_.name; }
  const KernelTable& table() const { return isa_.table; }
  Tuning& tuning() { return tuning_; }
  Tally& tally() { return tally_; }
  void observe(LoopObserver* observer) { observer_ = observer; }

 private:
  const Isa& isa_;
  Precision precision_;
  Tuning tuning_;
  Tally tally_;
  std::unique_ptr<Team> team_;
  Buffer<std::byte> scratch_;
  LoopObserver* observer_ = nullptr;
};

}  // namespace vlm::kernels
