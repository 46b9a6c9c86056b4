#include "loaders/folder.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <new>
#include <system_error>

#include "loaders/text.h"

namespace vlm::loaders {

namespace fs = std::filesystem;

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  // Not a directory_iterator, which in libstdc++ ends the process if memory runs out.
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.empty() ? "." : folder.c_str()),
                                                   closedir);
  if (!stream && errno == ENOMEM) throw std::bad_alloc();
  std::vector<fs::path> entries;
  while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
    if (entry->d_name[0] != '.') entries.push_back(folder / entry->d_name);
  }
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> list_folder(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> entries = list_folder(folder);
  std::erase_if(entries, [&](const fs::path& entry) {
    return lower_case(entry.extension().native()) != extension;
  });
  return entries;
}

std::optional<fs::path> path_from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace vlm::loaders
