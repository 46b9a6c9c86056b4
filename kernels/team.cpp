#include "kernels/team.h"

#include <omp.h>

#include <cassert>
#include <chrono>
#include <exception>
#include <thread>

#include "base/float_mode.h"

namespace vlm::kernels {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Returns the next value of `word` after `old`. Most waits are over in a microsecond, so it spins.
/// Then it yields, in case the thread that it waits for needs this core, and only then sleeps.
template <class T>
T await_change(const std::atomic<T>& word, T old) {
  constexpr int kSpins = 256;
  constexpr std::chrono::microseconds kYieldTime{1000};
  for (int spin = 0; spin < kSpins && word.load() == old; ++spin) relax();
  if (word.load() == old) {
    const auto end = std::chrono::steady_clock::now() + kYieldTime;
    while (word.load() == old && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    word.wait(old);
  }
  return word.load();
}

}  // namespace

void Team::lead(FunctionRef<void()> work, FunctionRef<bool()> cancelled) {
  assert(cancelled_ == nullptr);
  cancelled_ = &cancelled;
  dismissed_ = false;
  abandoned_ = false;
  const std::uint32_t seen = announcements_;
  std::exception_ptr failure;
  // If OpenMP grants fewer threads, the runs of the missing ones are simply taken by the rest.
#pragma omp parallel num_threads(size())
  {
    const KernelFloatMode float_mode;
    if (const int worker = omp_get_thread_num(); worker > 0) {
      follow(worker, seen);
    } else {
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
      dismissed_ = true;
      announce();
    }
  }
  cancelled_ = nullptr;
  if (failure) std::rethrow_exception(failure);
}

bool Team::share(Index pieces, Task task) {
  assert(cancelled_ != nullptr);
  if (pieces == 1) {
    task(0, 0);
    return !(*cancelled_)();
  }
  task_ = &task;
  unfinished_.store(static_cast<std::int32_t>(pieces), std::memory_order_relaxed);
  const auto border = [&](int worker) {
    return static_cast<std::int32_t>(pieces * worker / size());
  };
  for (int worker = 0; worker < size(); ++worker) {
    runs_[worker].pieces.store({border(worker), border(worker + 1)}, std::memory_order_release);
  }
  announce();
  take_pieces(0);
  for (std::int32_t left = unfinished_; left > 0;) left = await_change(unfinished_, left);
  return !abandoned_;
}

void Team::announce() {
  ++announcements_;
  announcements_.notify_all();
}

void Team::follow(int worker, std::uint32_t seen) {
  while (!dismissed_) {
    seen = await_change(announcements_, seen);
    take_pieces(worker);
  }
}

void Team::take_pieces(int worker) {
  std::int32_t done = 0;
  for (int step = 0; step < size(); ++step) {
    const bool own = step == 0;
    std::atomic<Range>& run = runs_[(worker + step) % size()].pieces;
    for (Range left = run; left.first < left.end;) {
      const Range rest = own ? Range{left.first + 1, left.end} : Range{left.first, left.end - 1};
      if (!run.compare_exchange_weak(left, rest)) continue;
      // Holding a piece keeps its loop open, so task_ is that loop's.
      if (worker == 0 && (*cancelled_)()) abandoned_ = true;
      if (!abandoned_) (*task_)(own ? left.first : rest.end, worker);
      ++done;
      left = run;
    }
  }
  if (done > 0 && (unfinished_ -= done) == 0) unfinished_.notify_one();
}

}  // namespace vlm::kernels
