#include "loaders/tuning_profile.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "base/cpu.h"
#include "base/error.h"

// A profile is a text file with a name and a number on each line.

namespace vlm::loaders {

std::filesystem::path tuning_profile_path(std::string_view isa) {
  const char* config = std::getenv("XDG_CONFIG_HOME");
  const char* home = std::getenv("HOME");
  const bool has_config = config != nullptr && *config != 0;
  if (!has_config && home == nullptr) return {};
  std::string cpu = cpu_name();
  std::ranges::replace(cpu, '/', ' ');
  return (has_config ? config : std::filesystem::path(home) / ".config") / "vlm" / "tuning" / cpu /
         isa;
}

kernels::Tuning load_tuning(std::string_view isa) {
  kernels::Tuning tuning;
  const std::filesystem::path path = tuning_profile_path(isa);
  std::ifstream file(path);
  for (std::string name; file >> name;) {
    Index value = 0;
    file >> value;
    const auto* knob = std::ranges::find(kernels::kKnobs, name, &kernels::Knob::name);
    if (knob == kernels::kKnobs.end()) continue;  // Another release's.
    if (value < knob->least || value > knob->most) {
      fail(ErrorCode::InvalidArgument,
           "{} in the tuning profile {} must be from {} to {}: correct it or delete the file", name,
           path.string(), knob->least, knob->most);
    }
    tuning.*knob->value = value;
  }
  return tuning;
}

void save_tuning(std::string_view isa, const kernels::Tuning& tuning) {
  const std::filesystem::path path = tuning_profile_path(isa);
  std::filesystem::create_directories(path.parent_path());
  const std::filesystem::path draft = path.string() + ".new";
  std::ofstream file(draft);
  for (const kernels::Knob& knob : kernels::kKnobs)
    file << knob.name << ' ' << tuning.*knob.value << '\n';
  file.close();
  if (!file) fail(ErrorCode::Io, "cannot write {}", draft.string());
  std::filesystem::rename(draft, path);
}

}  // namespace vlm::loaders
