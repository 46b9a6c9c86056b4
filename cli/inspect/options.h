#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "vlm/vlm.h"

namespace vlm::inspect {

struct Options {
  std::string model;
  std::string mmproj;
  std::optional<std::int64_t> context;
  std::string cache_name = "f16";
  vlm_cache_format cache_format = VLM_CACHE_F16;
  int threads = 0;
  std::optional<double> bandwidth;  ///< In GB/s.
  bool metadata = false;
  bool tensors = false;
  bool json = false;
};

/// Nothing if they asked for the help or the version, which is then printed. Throws UsageError.
std::optional<Options> parse_options(int count, const char* const* arguments);

}  // namespace vlm::inspect
