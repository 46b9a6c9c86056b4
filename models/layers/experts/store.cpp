#include "models/layers/experts/store.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace vlm::models {
namespace {

/// How far reads run ahead of their use. A prompt reads nearly every expert, and more would only
/// evict the popular ones. Half of them may be in use while the disk works on the other half.
constexpr Index kReadsAhead = 32;

/// An expert's popularity is an average over about this many rows.
constexpr float kRowsRemembered = 64;

/// Of `memory` bytes, those that weights may take. The rest is for activations and for keys and
/// values to grow into between measurements.
Index share_for_weights(Index memory) { return memory - std::min(memory / 8, Index{2} << 30); }

/// Returns an expert whose every array is at place(array).
Swiglu relocate(const Swiglu& expert,
                FunctionRef<const std::byte*(std::span<const std::byte>)> place) {
  const auto moved = [&](const kernels::Linear& linear) {
    kernels::WeightMatrix weights = linear.weights();
    kernels::for_each_array(weights, [&](const std::byte*& data, Index bytes) {
      data = place({data, data + bytes});
    });
    weights.mapped = false;
    return kernels::Linear(weights, {});
  };
  return {moved(expert.gate), moved(expert.up), moved(expert.down), expert.gating};
}

}  // namespace

ExpertStore::ExpertStore(std::span<const MappedFile> files, std::function<Index()> measure_memory,
                         std::chrono::milliseconds measuring_period)
    : measure_memory_(std::move(measure_memory)),
      measuring_period_(measuring_period),
      reader_(std::in_place, files) {}

Index ExpertStore::add(std::span<const SwigluWeights> experts) {
  const Index first = std::ssize(mapped_);
  for (const SwigluWeights& expert : experts) {
    mapped_.push_back(in_place(expert));
    for (const LinearWeights* part : {&expert.gate, &expert.up, &expert.down}) {
      expert_bytes_ += part->matrix.bytes();
    }
  }
  return first;
}

bool ExpertStore::streams() {
  if (!streams_) {
    const bool fits = resident_bytes_ + expert_bytes_ <= share_for_weights(measure_memory_());
    if (fits) {
      reader_.reset();
    } else {
      entries_.resize(mapped_.size());
    }
    streams_ = !fits;
  }
  return *streams_;
}

void ExpertStore::request(Index first, std::span<const Index> rows, Index pass_rows) {
  if (!streams()) return;
  for (Entry& entry : entries_) entry.requested = false;
  misses_.clear();
  held_.clear();
  released_ = acquired_ = started_ = 0;

  const float forgotten = -std::expm1(-static_cast<float>(pass_rows) / kRowsRemembered);
  for (Index index = 0; index < std::ssize(rows); ++index) {
    Entry& entry = entries_[first + index];
    const float share = static_cast<float>(rows[index]) / static_cast<float>(pass_rows);
    entry.popularity += forgotten * (share - entry.popularity);
    entry.requested = rows[index] > 0;
    if (!entry.requested) continue;
    if (entry.copy) drop_if_unsound(first + index);
    if (!entry.copy) misses_.push_back(first + index);
  }
  resize_cache();
  read_ahead();
}

bool ExpertStore::is_ready(Index expert) const {
  if (!reader_) return true;
  const std::unique_ptr<Copy>& copy = entries_[expert].copy;
  return copy && acquired_ - released_ < kReadsAhead / 2 && reader_->is_finished(copy->reads);
}

const Swiglu& ExpertStore::acquire(Index expert) {
  if (!reader_) return mapped_[expert];
  if (acquired_ < std::ssize(misses_) && misses_[acquired_] == expert) ++acquired_;
  held_.push_back(expert);
  const Copy& copy = *entries_[expert].copy;
  reader_->wait(copy.reads);
  return *copy.expert;
}

void ExpertStore::release() {
  if (!reader_) return;
  for (const Index expert : held_) entries_[expert].requested = false;
  held_.clear();
  released_ = acquired_;
  read_ahead();
}

/// A read may have failed, or an exception have kept some from starting.
void ExpertStore::drop_if_unsound(Index expert) {
  const Copy& copy = *entries_[expert].copy;
  if (!reader_->has_failed(copy.reads)) {
    if (copy.expert) return;
    reader_->wait(copy.reads);
  }
  take_copy(expert);
}

void ExpertStore::resize_cache() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_measurement_) return;
  next_measurement_ = now + measuring_period_;
  capacity_ = share_for_weights(measure_memory_() + statistics_.cached_bytes) - resident_bytes_;
  while (statistics_.cached_bytes > capacity_ && evict()) {
  }
}

void ExpertStore::read_ahead() {
  // However small the cache, one expert is read while another is used.
  constexpr Index kUrgentReads = 2;
  while (started_ < std::min(std::ssize(misses_), released_ + kReadsAhead) &&
         start_reading(misses_[started_], started_ < released_ + kUrgentReads)) {
    ++started_;
  }
}

/// Returns false if the cache has no room, unless the read is urgent.
bool ExpertStore::start_reading(Index expert, bool urgent) {
  Index bytes = 0;
  relocate(mapped_[expert], [&](std::span<const std::byte> array) {
    bytes += reader_->room_for(array);
    return array.data();
  });

  // Fresh pages must be zeroed, which takes a core as long as multiplying by them, so an evicted
  // expert's are used again if they are about the right size.
  std::unique_ptr<Copy> copy;
  while (statistics_.cached_bytes + (copy ? copy->memory.size() : bytes) > capacity_) {
    std::unique_ptr<Copy> evicted = evict();
    if (!evicted && !urgent) return false;
    if (!evicted) break;
    const Index spare = evicted->memory.size() - bytes;
    if (spare >= 0 && spare <= bytes / 8) copy = std::move(evicted);
  }
  if (!copy) copy = std::make_unique<Copy>(Copy{PageBlock(bytes)});
  copy->reads = {};
  copy->expert.reset();
  statistics_.cached_bytes += copy->memory.size();
  statistics_.read_bytes += bytes;
  ++statistics_.reads;

  Copy& placed = *(entries_[expert].copy = std::move(copy));
  std::byte* room = placed.memory.data();
  placed.expert = relocate(mapped_[expert], [&](std::span<const std::byte> array) {
    const Index size = reader_->room_for(array);
    if (size == 0) return array.data();  // It was made at load time.
    return reader_->start(array, std::exchange(room, room + size), placed.reads);
  });
  return true;
}

/// Takes out the least popular expert that is not needed, if there is one. Taking the least
/// recently used would never hit in a cache smaller than what one token, or one prompt, reads.
std::unique_ptr<ExpertStore::Copy> ExpertStore::evict() {
  std::optional<Index> least;
  for (Index expert = 0; expert < std::ssize(entries_); ++expert) {
    const Entry& entry = entries_[expert];
    if (!entry.copy || entry.requested) continue;
    if (least && entry.popularity >= entries_[*least].popularity) continue;
    // A pass that was cancelled may have left it being read.
    if (reader_->is_finished(entry.copy->reads)) least = expert;
  }
  return least ? take_copy(*least) : nullptr;
}

std::unique_ptr<ExpertStore::Copy> ExpertStore::take_copy(Index expert) {
  statistics_.cached_bytes -= entries_[expert].copy->memory.size();
  return std::move(entries_[expert].copy);
}

}  // namespace vlm::models
