#include "cli/support/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <random>
#include <utility>

#include "cli/support/failure.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {
namespace {

int open_descriptor(const std::filesystem::path& path, int flags) {
  return open(path.c_str(), flags | O_CLOEXEC, 0666);
}

/// Repeats a system call that a signal other than Ctrl-C cut short.
template <class Call>
std::size_t transfer(std::string_view action, std::string_view name, const Call& call) {
  for (;;) {
    if (const ssize_t count = call(); count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) fail_to(action, name);
    throw_if_interrupted();
  }
}

}  // namespace

File::File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {
  if (descriptor_ < 0) fail_to("open", name_);
}

File::File(const std::filesystem::path& path, int flags)
    : File(open_descriptor(path, flags), path.string()) {}

File File::input(const std::string& path) {
  if (path == "-") return {fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input"};
  return {path, O_RDONLY};
}

File File::standard_output() {
  return {fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "standard output"};
}

File File::in_memory(std::string name) {
  return {memfd_create("vlm", MFD_CLOEXEC), std::move(name)};
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

struct stat File::status() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail_to("read", name_);
  return status;
}

void File::read_to_end(const std::function<void(std::string_view)>& consume) const {
  std::array<char, 1 << 16> buffer;
  const auto read_some = [&] { return read(descriptor_, buffer.data(), buffer.size()); };
  while (const std::size_t count = transfer("read", name_, read_some)) {
    throw_if_interrupted();
    consume({buffer.data(), count});
  }
}

std::string File::read_at(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  std::size_t done = 0;
  const auto read_some = [&] {
    return pread(descriptor_, bytes.data() + done, count - done, static_cast<off_t>(offset + done));
  };
  while (done < count) {
    const std::size_t more = transfer("read", name_, read_some);
    if (more == 0) break;
    done += more;
  }
  bytes.resize(done);
  return bytes;
}

void File::write(std::string_view bytes) const {
  const auto write_some = [&] { return ::write(descriptor_, bytes.data(), bytes.size()); };
  while (!bytes.empty()) bytes.remove_prefix(transfer("write", name_, write_some));
}

void File::truncate(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_to("write", name_);
}

void File::sync() const {
  if (fdatasync(descriptor_) != 0) fail_to("write", name_);
}

bool File::try_lock() const {
  // A file system that has no locks fails in other ways, and is used without.
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

StagedFile::StagedFile(std::filesystem::path destination)
    : destination_(std::move(destination)),
      temporary_(destination_.parent_path() / fmt::format(".vlm-{:08x}", std::random_device()())),
      file_(open_descriptor(temporary_, O_RDWR | O_APPEND | O_CREAT | O_EXCL),
            destination_.string()) {}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

File StagedFile::publish() {
  file_.sync();
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to("write", file_.name());
  temporary_.clear();
  return std::move(file_);
}

}  // namespace vlm::cli
