#pragma once

#include <memory>
#include <string_view>

#include "base/function_ref.h"
#include "base/integers.h"
#include "base/memory.h"
#include "kernels/options.h"

namespace vlm::kernels {

struct KernelTable;
class Team;

/// What every operation runs on: one ISA's kernels, a team of threads and their scratch memory.
/// One thread uses it at a time.
class Compute {
 public:
  /// Uses the best kernels under the VLM_ISA ceiling. Zero threads means one for each core.
  Compute(int threads, Precision precision);
  Compute(int threads, Precision precision, const KernelTable& table);
  ~Compute();

  /// Calls `work` on this thread with the team standing by. Operations may be called only there.
  /// Once `cancelled` returns true, the operation under way throws a Cancelled error.
  void run(FunctionRef<void()> work);
  void run(FunctionRef<void()> work, FunctionRef<bool()> cancelled);

  /// Calls task(piece, worker) for each piece, in any order. `name` labels it in a profile.
  void parallel_for(const char* name, Index pieces, FunctionRef<void(Index, int)> task);

  int threads() const;
  Precision precision() const { return precision_; }
  std::string_view isa() const;
  const KernelTable& table() const { return table_; }

 private:
  const KernelTable& table_;
  Precision precision_;
  std::unique_ptr<Team> team_;
};

}  // namespace vlm::kernels
