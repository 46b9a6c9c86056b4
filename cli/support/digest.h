#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "cli/support/file.h"

namespace vlm::cli {

class Digest {
 public:
  enum class Kind { Sha1, Sha256 };

  explicit Digest(Kind kind = Kind::Sha256);

  Digest& add(std::string_view bytes);
  /// Adds the file's size and `blocks` pieces spread evenly over it, or all of a small file. That
  /// tells one file from another at a cost that does not grow with it.
  Digest& add_samples(const File& file, int blocks);
  /// Ends the digest.
  std::string hex();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace vlm::cli
