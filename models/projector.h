#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "loaders/checkpoint.h"
#include "models/family.h"

namespace vlm::models {

/// A GGUF decoder, which needs a second file to see.
struct ProjectorSocket {
  const loaders::Checkpoint& decoder;
  const VisionFamily* family;  ///< Null if the decoder is for text alone.
  Index width;
};

/// Throws, naming both files, unless the projector fits.
loaders::Checkpoint open_projector(const ProjectorSocket& socket,
                                   const std::filesystem::path& path);

struct ProjectorSearch {
  std::optional<loaders::Checkpoint> found;
  std::string why_not;
};

/// Looks beside a decoder that has a vision family. Throws if several projectors fit.
ProjectorSearch find_projector(const ProjectorSocket& socket);

}  // namespace vlm::models
