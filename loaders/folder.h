#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace vlm::loaders {

/// These never throw for a path that cannot be reached: it counts as absent or empty.

/// True of a broken link too, so that opening it can say what is wrong.
bool is_present(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);

/// A folder's entries in order of name, without hidden ones.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);
/// Those with an extension, given in lower case.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder,
                                               std::string_view extension);

/// The path in an environment variable, unless that is unset or empty.
std::optional<std::filesystem::path> path_from_environment(const char* variable);

}  // namespace vlm::loaders
