#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

namespace vlm::cli {

class Digest {
 public:
  enum class Kind { Sha1, Sha256 };

  explicit Digest(Kind kind = Kind::Sha256);

  Digest& add(std::string_view bytes);
  /// Ends the digest.
  std::string hex();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace vlm::cli
