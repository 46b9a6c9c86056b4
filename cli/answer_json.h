#pragma once

#include <nlohmann/json_fwd.hpp>

#include "vlm/vlm.hpp"

namespace vlm::cli {

/// What --json prints, and what a folder's records hold. `waited_s` is the time before the request
/// that counts toward its first token.
nlohmann::ordered_json answer_json(const vlm_engine_info& info, const Result& result,
                                   double waited_s);

}  // namespace vlm::cli
