#pragma once

#include <string>
#include <string_view>

#include "cli/options.h"

namespace vlm::cli {

/// Three short hashes: of the model's content, of the prompts, and of the settings that shape an
/// answer. Where the model lies and how many threads run it make no difference.
std::string make_fingerprint(const vlm_engine_info& info, const Options& options);

/// The first thing in which two unlike fingerprints differ, such as "another prompt".
std::string_view describe_difference(std::string_view ours, std::string_view theirs);

}  // namespace vlm::cli
