#include "base/descriptor.h"

#include <fcntl.h>

#include <cerrno>
#include <new>
#include <system_error>

#include "base/error.h"

namespace vlm {

void fail_to_read(const std::filesystem::path& path, int error) {
  if (error == ENOMEM) throw std::bad_alloc();
  fail(ErrorCode::Io, "cannot read {}: {}", path.string(), std::generic_category().message(error));
}

Descriptor open_to_read(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) fail_to_read(path, errno);
  return file;
}

}  // namespace vlm
