#include "cli/hub/download.h"

#include <algorithm>
#include <vector>

#include "cli/hub/cache.h"
#include "cli/hub/client.h"
#include "cli/hub/selection.h"
#include "cli/support/failure.h"
#include "cli/support/progress_bar.h"
#include "loaders/store/hub_cache.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_select(const loaders::HubName& name, std::span<const fs::path> ggufs) {
  if (ggufs.empty()) {
    fail("{} has no GGUF files{}", name.repository,
         name.quant.empty() ? " and no safetensors checkpoint: name a repository with either"
                            : ": leave out :" + name.quant);
  }
  constexpr std::size_t kMostListed = 12;
  std::string list;
  for (const fs::path& file : ggufs.first(std::min(ggufs.size(), kMostListed))) {
    list += (list.empty() ? "" : ", ") + file.filename().string();
  }
  fail("{} has no {} model; it has {}{}", name.repository, name.quant.empty() ? "GGUF" : name.quant,
       list, ggufs.size() > kMostListed ? " and more" : "");
}

std::vector<HubFile> select_files(const loaders::HubName& name, std::span<const HubFile> listing,
                                  const fs::path& snapshot, bool with_projector) {
  std::vector<fs::path> paths;
  std::vector<fs::path> ggufs;
  for (const HubFile& file : listing) {
    paths.push_back(snapshot / file.path);
    if (file.path.ends_with(".gguf")) ggufs.push_back(paths.back());
  }
  std::vector<fs::path> chosen;
  if (name.quant.empty()) chosen = select_checkpoint(paths, snapshot);
  if (chosen.empty()) chosen = select_gguf(ggufs, name.quant, with_projector);
  if (chosen.empty()) fail_to_select(name, ggufs);

  std::vector<HubFile> files;
  for (const fs::path& path : chosen) {
    const auto found = std::ranges::find(paths, path);
    if (found == paths.end())
      fail("{} lacks its part {}", name.repository, path.filename().string());
    files.push_back(listing[found - paths.begin()]);
  }
  return files;
}

void download_files(const HubCache& cache, std::span<const HubFile> files,
                    const std::string& label) {
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (const HubFile& file : files) {
    done += cache.bytes_here(file);
    total += file.size;
  }
  ProgressBar bar(label, ProgressBar::Unit::Bytes, done, total);
  for (const HubFile& file : files) {
    done -= cache.bytes_here(file);
    cache.download(file, [&](std::uint64_t bytes) { bar.update(done + bytes); });
    done += file.size;
  }
}

void download(const loaders::HubName& name, bool with_projector) {
  const HubClient client(name.repository);
  const HubCache cache(name.repository, client);
  const std::vector<HubFile> files =
      select_files(name, client.files(), cache.snapshot(), with_projector);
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

bool is_hub_name(std::string_view model) {
  const bool is_file_name = model.ends_with(".gguf") || model.ends_with(".safetensors");
  return !is_file_name && loaders::parse_hub_name(model);
}

bool is_in_hub_cache(std::string_view model, const fs::path& path) {
  const std::optional<loaders::HubName> name = loaders::parse_hub_name(model);
  return name &&
         path.native().starts_with(loaders::hub_repository_folder(name->repository).native());
}

void download_model(const std::string& model, const DownloadOptions& options) {
  if (options.offline || hub_is_offline()) {
    fail("{} is not all on this machine, and {} forbids downloading it", model,
         options.offline ? "--offline" : "HF_HUB_OFFLINE");
  }
  try {
    download(loaders::parse_hub_name(model).value(), options.projector);
  } catch (const HttpError& error) {
    // The Hub does not tell strangers whether a repository exists.
    const bool is_denied = error.status() == 401 || error.status() == 403 || error.status() == 404;
    fail("{} is not on this machine, and downloading it failed: {}; {}", model, error.what(),
         is_denied ? "check the name, and set HF_TOKEN if it is private or gated"
                   : "check the connection and run the command again to resume");
  }
}

}  // namespace vlm::cli
