#pragma once

#include <cstdint>
#include <string_view>

#include "loaders/metadata.h"

namespace vlm::models {

/// One of the MiniCPM-V and MiniCPM-o models that have a resampler.
struct MiniCpmVersion {
  std::string_view model_type;
  std::string_view number;
  std::int64_t gguf_number;
  std::string_view decoder;  ///< Its architecture.

  /// 2.5 marks its slices in another way, and its tower takes a view as one row of patches.
  bool is_2_5() const { return number == "2.5"; }
};

/// Both throw Unsupported, with the versions that are known.
const MiniCpmVersion& read_version(const loaders::Metadata& config);
const MiniCpmVersion& read_gguf_version(const loaders::Metadata& projector);

}  // namespace vlm::models
