#include "loaders/folder.h"

#include <algorithm>
#include <cstdlib>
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
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (!name.native().starts_with('.')) entries.push_back(folder / name);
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
