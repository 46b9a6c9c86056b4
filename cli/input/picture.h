#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "cli/support/file.h"
#include "vlm/vlm.h"

namespace vlm::cli {

/// A whole file, mapped until the last copy of this is gone.
class SharedBytes {
 public:
  explicit SharedBytes(const File& file);
  std::span<const std::byte> span() const { return {data_.get(), size_}; }

 private:
  std::shared_ptr<const std::byte> data_;
  std::size_t size_;
};

/// One page, ready for a message.
struct Picture {
  std::string name;
  SharedBytes storage;
  vlm_part part;  ///< Points into `storage`.
};

}  // namespace vlm::cli
