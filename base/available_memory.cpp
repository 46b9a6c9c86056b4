#include "base/available_memory.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "base/cgroups.h"

namespace vlm {
namespace {

namespace fs = std::filesystem;

constexpr Index kUnlimited = Index{1} << 60;

/// Nothing if the file is missing or says "max".
std::optional<Index> read_number(const fs::path& file) {
  Index number = 0;
  return std::ifstream(file) >> number ? std::optional(std::min(number, kUnlimited)) : std::nullopt;
}

/// From a file whose lines each start with a name and a number.
std::optional<Index> read_field(const fs::path& file, std::string_view wanted) {
  std::ifstream lines(file);
  std::string name;
  for (Index number = 0; lines >> name >> number;) {
    if (name == wanted) return number;
    lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

struct CgroupNames {
  const char* limit;
  const char* usage;
  const char* active_files;
  const char* inactive_files;
};

/// Past memory.high a process is not killed, but it is slowed to a crawl.
constexpr std::array<CgroupNames, 3> kLimits{{
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
    {"memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory.high", "memory.current", "active_file", "inactive_file"},
}};

Index available_in(const fs::path& group, const CgroupNames& names) {
  const Index limit = read_number(group / names.limit).value_or(kUnlimited);
  if (limit == kUnlimited) return kUnlimited;
  const fs::path statistics = group / "memory.stat";
  const Index cached = read_field(statistics, names.active_files).value_or(0) +
                       read_field(statistics, names.inactive_files).value_or(0);
  return std::clamp(limit - read_number(group / names.usage).value_or(0) + cached, Index{0}, limit);
}

}  // namespace

Index available_memory(const fs::path& root) {
  const std::optional<Index> kibibytes = read_field(root / "proc/meminfo", "MemAvailable:");
  Index least = kibibytes ? *kibibytes * 1024 : kUnlimited;
  for (const fs::path& group : binding_cgroups("memory", root)) {
    for (const CgroupNames& names : kLimits) least = std::min(least, available_in(group, names));
  }
  return least;
}

}  // namespace vlm
