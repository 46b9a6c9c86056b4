#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/support/digest.h"
#include "cli/support/http.h"

namespace vlm::cli {

struct HubFile {
  std::string path;  ///< It cannot lead out of a folder.
  std::uint64_t size;
  std::string hash;  ///< Hexadecimal. It also names the file's blob in the cache.
  bool is_lfs;

  /// A digest that ends as `hash` once it has been given the file's bytes.
  Digest start_digest() const;
};

/// The main branch of one repository on Hugging Face, or at HF_ENDPOINT.
class HubClient {
 public:
  /// Asks for the newest commit and its files. Like fetch(), it may throw an HttpError.
  explicit HubClient(std::string repository);

  const std::string& commit() const { return commit_; }
  const std::vector<HubFile>& files() const { return files_; }

  void fetch(const HubFile& file, std::uint64_t offset,
             const std::function<void(std::string_view)>& consume) const;

 private:
  HttpRequest request_for(std::string url) const;
  void read_listing();

  std::string repository_;
  std::string endpoint_;
  std::string token_;
  std::string commit_;
  std::vector<HubFile> files_;
};

/// Whether the environment forbids downloads, as huggingface_hub reads it.
bool hub_is_offline();

}  // namespace vlm::cli
