#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/available_memory.h"
#include "base/direct_reader.h"
#include "models/layers/swiglu.h"

namespace vlm::models {

/// The routed experts of a model. If the model fits in memory they are used where they are mapped.
/// Otherwise they are read into a cache that takes whatever memory the rest leaves, and gives it
/// back as the rest grows. Reading past the page cache is twice as fast as the best of its hints,
/// and cannot push out the weights that every token needs. One thread uses the store at a time.
class ExpertStore {
 public:
  struct Statistics {
    Index cached_bytes = 0;
    Index reads = 0;  ///< Of whole experts, so far.
    Index read_bytes = 0;
  };

  /// `files` hold the experts. `measure_memory` does what available_memory() does, and is called
  /// no more often than `measuring_period`.
  explicit ExpertStore(
      std::span<const MappedFile> files,
      std::function<Index()> measure_memory = [] { return available_memory(); },
      std::chrono::milliseconds measuring_period = std::chrono::milliseconds(250));

  // While the model loads:

  /// Leaves room for this many more bytes of mapped weights, which every token reads.
  void keep_resident(Index bytes) { resident_bytes_ += bytes; }
  /// Returns the number of the first of them. The others follow.
  Index add(std::span<const SwigluWeights> experts);

  // Afterwards:

  /// Whether the model is too large for memory. The first call settles that.
  bool streams();

  /// Starts to fetch the experts that a pass of `pass_rows` rows chose: `rows[i]` of them chose
  /// expert `first + i`. They must be acquired in that order. It ends the previous request.
  void request(Index first, std::span<const Index> rows, Index pass_rows);
  /// Whether to acquire the next expert before releasing those held, which would then not wait.
  bool is_ready(Index expert) const;
  /// Waits for the expert. Throws an Io error if it cannot be read.
  const Swiglu& acquire(Index expert);
  /// Releases all that were acquired, so that their memory can take the next.
  void release();

  const Statistics& statistics() const { return statistics_; }

 private:
  /// An expert's place in the cache.
  struct Copy {
    PageBlock memory;
    DirectReader::Group reads;
    std::optional<Swiglu> expert;  ///< Set once all its reads have been started.
  };
  struct Entry {
    float popularity = 0;  ///< The share of recent rows that chose it.
    bool requested = false;
    std::unique_ptr<Copy> copy;
  };

  void drop_if_unsound(Index expert);
  void resize_cache();
  void read_ahead();
  bool start_reading(Index expert, bool urgent);
  std::unique_ptr<Copy> evict();
  std::unique_ptr<Copy> take_copy(Index expert);

  std::function<Index()> measure_memory_;
  std::chrono::milliseconds measuring_period_;
  std::chrono::steady_clock::time_point next_measurement_;
  Index resident_bytes_ = 0;
  Index expert_bytes_ = 0;
  Index capacity_ = 0;
  std::optional<bool> streams_;
  Statistics statistics_;

  std::vector<Swiglu> mapped_;
  std::vector<Entry> entries_;

  // The request. Its misses before `released_` are done with, those before `acquired_` are held,
  // and those before `started_` are being read.
  std::vector<Index> misses_;
  Index released_ = 0, acquired_ = 0, started_ = 0;
  std::vector<Index> held_;

  std::optional<DirectReader> reader_;  ///< Last, so that reads end before their memory goes.
};

}  // namespace vlm::models
