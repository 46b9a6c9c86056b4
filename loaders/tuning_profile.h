#pragma once

#include <filesystem>
#include <string_view>

#include "kernels/tuning.h"

namespace vlm::loaders {

/// Where this CPU's profile for an ISA is kept, under $XDG_CONFIG_HOME/vlm. Empty with no home.
std::filesystem::path tuning_profile_path(std::string_view isa);

/// The built-in tuning, with whatever the profile changes. A damaged profile is an error.
kernels::Tuning load_tuning(std::string_view isa);

void save_tuning(std::string_view isa, const kernels::Tuning& tuning);

}  // namespace vlm::loaders
