#include "base/cgroups.h"

#include <fstream>
#include <string>

namespace vlm {

std::vector<std::filesystem::path> binding_cgroups(std::string_view controller,
                                                   const std::filesystem::path& root) {
  const std::string listed = ',' + std::string(controller) + ',';
  std::vector<std::filesystem::path> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(listed) == std::string::npos) {
      continue;
    }
    // No path ends in a slash: libstdc++ corrupts such a one if memory runs out as it is extended.
    std::filesystem::path mount = root / "sys/fs/cgroup";
    if (!controllers.empty()) mount /= controllers;
    for (auto group = std::filesystem::path(path).relative_path(); !group.empty();
         group = group.parent_path()) {
      groups.push_back(mount / group);
    }
    groups.push_back(mount);
  }
  return groups;
}

}  // namespace vlm
