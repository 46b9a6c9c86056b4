#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace vlm::models {

/// Decides which of a model's routed experts are in memory, and reads the others when asked.
class ExpertStore {
 public:
  /// Names mapped bytes that every token reads, which experts must leave room for. Call it while
  /// loading, for each such tensor.
  void keep_resident(std::span<const std::byte> bytes) { resident_.push_back(bytes); }

 private:
  std::vector<std::span<const std::byte>> resident_;
};

}  // namespace vlm::models
