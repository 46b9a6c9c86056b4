#include "cli/support/digest.h"

#include <openssl/evp.h>

#include <array>
#include <span>

#include "cli/support/failure.h"

namespace vlm::cli {

Digest::Digest(Kind kind) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const EVP_MD* algorithm = kind == Kind::Sha1 ? EVP_sha1() : EVP_sha256();
  if (!context_ || EVP_DigestInit(context_.get(), algorithm) != 1) {
    fail("OpenSSL does not offer {}", EVP_MD_get0_name(algorithm));
  }
}

Digest& Digest::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Digest::hex() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal(context_.get(), bytes.data(), &size);
  std::string text;
  for (const unsigned char byte : std::span(bytes).first(size)) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace vlm::cli
