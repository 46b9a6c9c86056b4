#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loaders/metadata.h"
#include "loaders/tensor.h"

namespace vlm::loaders {

/// One file's contents. Its strings and tensors point into the file's bytes.
struct GgufContents {
  Metadata metadata;
  std::vector<Tensor> tensors;
};

bool is_gguf(std::span<const std::byte> bytes);

/// `file` names the bytes in errors.
GgufContents read_gguf(std::span<const std::byte> bytes, const std::string& file);

/// general.architecture, or nothing. Reads no further than that key, which writers put first.
std::string_view read_gguf_architecture(std::span<const std::byte> bytes, const std::string& file);

}  // namespace vlm::loaders
