#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace vlm {

/// The folders of the control groups whose limits bind this process, under either version: its own
/// and their parents. Some may not exist, or lack the controller's files.
std::vector<std::filesystem::path> binding_cgroups(std::string_view controller,
                                                   const std::filesystem::path& root);

}  // namespace vlm
