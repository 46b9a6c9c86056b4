#include "cli/input/picture.h"

#include <sys/mman.h>

#include "cli/support/failure.h"

namespace vlm::cli {

SharedBytes::SharedBytes(const File& file) : size_(file.size()) {
  if (size_ == 0) fail("{} is empty", file.name());
  void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (mapping == MAP_FAILED) fail_to("read", file.name());
  data_.reset(static_cast<std::byte*>(mapping),
              [size = size_](std::byte* data) { munmap(data, size); });
}

}  // namespace vlm::cli
