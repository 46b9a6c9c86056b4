#include "cli/hub/cache.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <thread>

#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"
#include "loaders/store/hub_cache.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;

std::optional<std::uint64_t> size_of(const fs::path& path) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(path, error);
  return error ? std::nullopt : std::optional(size);
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    fail("cannot create {}: {}; set HF_HOME to a folder that can be written", folder.string(),
         error.message());
  }
}

}  // namespace

HubCache::HubCache(const std::string& repository, const HubClient& client)
    : client_(client),
      folder_(loaders::hub_repository_folder(repository)),
      snapshot_(folder_ / "snapshots" / client.commit()),
      locks_(folder_.parent_path() / ".locks" / folder_.filename()) {}

fs::path HubCache::blob_of(const HubFile& file) const { return folder_ / "blobs" / file.hash; }

fs::path HubCache::partial_of(const HubFile& file) const { return blob_of(file) += ".incomplete"; }

bool HubCache::has(const HubFile& file) const {
  return size_of(blob_of(file)) == file.size || size_of(snapshot_ / file.path) == file.size;
}

std::uint64_t HubCache::bytes_here(const HubFile& file) const {
  return has(file) ? file.size : std::min(file.size, size_of(partial_of(file)).value_or(0));
}

File HubCache::lock(const HubFile& file) const {
  create_folder(locks_);
  File lock(locks_ / (file.hash + ".lock"), O_RDWR | O_CREAT);
  while (!lock.try_lock()) {
    throw_if_interrupted();
    console::show_status(fmt::format("Waiting for another program to download {}", file.path));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return lock;
}

bool HubCache::complete_and_verify(const HubFile& file,
                                   const std::function<void(std::uint64_t)>& on_progress) const {
  const File partial(partial_of(file), O_RDWR | O_CREAT | O_APPEND);
  Digest digest = file.start_digest();
  partial.read_to_end([&](std::string_view bytes) { digest.add(bytes); });

  std::uint64_t size = partial.size();
  const auto append = [&](std::string_view bytes) {
    if (bytes.size() > file.size - size) {
      fail("the server sends more of {} than the {} bytes that it lists", file.path, file.size);
    }
    partial.write(bytes);
    digest.add(bytes);
    on_progress(size += bytes.size());
  };
  while (size < file.size) {
    const std::uint64_t before = size;
    try {
      client_.fetch(file, size, append);
      if (size == before) throw HttpError(0, fmt::format("{} ends early", file.path));
    } catch (const HttpError&) {
      // A connection that broke after bringing something is worth another try.
      if (size == before) throw;
    }
  }
  partial.sync();
  return partial.size() == file.size && digest.hex() == file.hash;
}

void HubCache::download(const HubFile& file,
                        const std::function<void(std::uint64_t)>& on_progress) const {
  const File held = lock(file);
  if (has(file)) return;
  create_folder(blob_of(file).parent_path());
  // What an earlier run left may be at fault, so that gets one more try, from the start.
  for (int tries = fs::exists(partial_of(file)) ? 2 : 1; tries > 0; --tries) {
    if (complete_and_verify(file, on_progress)) return fs::rename(partial_of(file), blob_of(file));
    fs::remove(partial_of(file));
  }
  fail("{} arrived damaged: its hash is not the one listed; run the command again", file.path);
}

void HubCache::link(const HubFile& file) const {
  const File held = lock(file);
  const fs::path link = snapshot_ / file.path;
  if (size_of(link) == file.size) return;
  create_folder(link.parent_path());
  fs::remove(link);
  std::error_code error;
  fs::create_symlink(blob_of(file).lexically_relative(link.parent_path()), link, error);
  // On a file system without links, the snapshot holds the file itself.
  if (error) fs::rename(blob_of(file), link);
}

void HubCache::set_main() const {
  create_folder(folder_ / "refs");
  StagedFile reference(folder_ / "refs/main");
  reference.file().write(client_.commit());
  reference.publish();
}

}  // namespace vlm::cli
