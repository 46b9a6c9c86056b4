#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/inspect/options.h"

namespace vlm::inspect {

using Json = nlohmann::ordered_json;

/// Everything that the program has to say, in the form that --json prints.
Json make_report(const Options& options);

}  // namespace vlm::inspect
