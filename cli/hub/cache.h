#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "cli/hub/client.h"
#include "cli/support/file.h"

namespace vlm::cli {

/// Writes one commit of a repository into the cache, as huggingface_hub lays it out and under its
/// locks. A blob is whole and verified, or it has another name.
class HubCache {
 public:
  HubCache(const std::string& repository, const HubClient& client);

  const std::filesystem::path& snapshot() const { return snapshot_; }
  bool has(const HubFile& file) const;
  /// How much of the file is here, an unfinished download included.
  std::uint64_t bytes_here(const HubFile& file) const;

  /// Goes on from where an earlier try stopped. `on_progress` gets bytes_here().
  void download(const HubFile& file, const std::function<void(std::uint64_t)>& on_progress) const;
  /// Gives a downloaded file its name in the snapshot.
  void link(const HubFile& file) const;
  /// Makes the snapshot the one that the repository's name stands for.
  void set_main() const;

 private:
  std::filesystem::path blob_of(const HubFile& file) const;
  std::filesystem::path partial_of(const HubFile& file) const;
  File lock(const HubFile& file) const;
  bool complete_and_verify(const HubFile& file,
                           const std::function<void(std::uint64_t)>& on_progress) const;

  const HubClient& client_;
  std::filesystem::path folder_;
  std::filesystem::path snapshot_;
  std::filesystem::path locks_;
};

}  // namespace vlm::cli
