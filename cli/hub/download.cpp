#include "cli/hub/download.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <vector>

#include "cli/hub/cache.h"
#include "cli/hub/client.h"
#include "cli/support/failure.h"
#include "cli/support/progress_bar.h"
#include "loaders/store/hub_files.h"
#include "loaders/store/location.h"

namespace vlm::cli {
namespace {

bool is_missing(const std::string& model, const loaders::HubName& name, bool needs_projector) {
  // The path of a mistyped file has the shape of OWNER/REPO too.
  if (model.ends_with(".gguf") || model.ends_with(".safetensors")) return false;
  const std::optional<loaders::ModelLocation> found = loaders::find_model(model);
  if (!found) return true;
  // Other programs leave a GGUF file in the cache without its vision file.
  return needs_projector && found->projector.empty() && found->model.extension() == ".gguf" &&
         found->model.native().starts_with(
             loaders::hub_repository_folder(name.repository).native());
}

/// Smallest first: the library finds a model only once its weights have their names.
std::vector<HubFile> choose_files(const loaders::HubName& name, std::span<const HubFile> listing) {
  std::vector<std::string> paths;
  std::ranges::transform(listing, std::back_inserter(paths), &HubFile::path);
  std::vector<HubFile> files;
  for (const std::string& path : loaders::choose_hub_files(paths, name)) {
    const auto found = std::ranges::find(listing, path, &HubFile::path);
    if (found == listing.end()) fail("{} lacks its part {}", name.repository, path);
    files.push_back(*found);
  }
  std::ranges::sort(files, {}, &HubFile::size);
  return files;
}

void download_files(const HubCache& cache, std::span<const HubFile> files,
                    const std::string& label) {
  std::vector<std::uint64_t> earlier;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (const HubFile& file : files) {
    done += earlier.emplace_back(cache.bytes_here(file));
    total += file.size;
  }
  ProgressBar bar(label, ProgressBar::Unit::Bytes, done, total);
  for (std::size_t index = 0; index < files.size(); ++index) {
    done -= earlier[index];
    cache.download(files[index], [&](std::uint64_t bytes) { bar.update(done + bytes); });
    done += files[index].size;
  }
}

void download(const loaders::HubName& name) {
  const HubClient client(name.repository);
  const HubCache cache(name.repository, client);
  const std::vector<HubFile> files = choose_files(name, client.files());
  download_files(cache, files, "Downloading " + name.repository);

  // Only now does anything get a name that the library would find.
  for (const HubFile& file : files) cache.link(file);
  // Files that came with an earlier commit, such as another quantization, must stay usable.
  for (const HubFile& file : client.files()) {
    if (cache.has(file)) cache.link(file);
  }
  cache.set_main();
}

}  // namespace

void download_if_missing(const std::string& model, const DownloadOptions& options) {
  const std::optional<loaders::HubName> name = loaders::parse_hub_name(model);
  if (!name || !is_missing(model, *name, options.needs_projector)) return;
  if (options.offline || hub_is_offline()) {
    fail("{} is not all on this machine, and {} forbids downloading it", model,
         options.offline ? "--offline" : "HF_HUB_OFFLINE");
  }
  try {
    download(*name);
  } catch (const HttpError& error) {
    // The Hub does not tell strangers whether a repository exists.
    const bool is_denied = error.status() == 401 || error.status() == 403 || error.status() == 404;
    fail("{} is not on this machine, and downloading it failed: {}; {}", model, error.what(),
         is_denied ? "check the name, and set HF_TOKEN if it is private or gated"
                   : "check the connection and run the command again to resume");
  }
}

}  // namespace vlm::cli
