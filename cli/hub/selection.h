#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace vlm::cli {

// The files need not exist yet. What lets the library find the model comes last in each result,
// so that it finds nothing until all are in place.

/// Those of `files` that the safetensors checkpoint in `folder` needs. Empty if there is none.
std::vector<std::filesystem::path> select_checkpoint(std::span<const std::filesystem::path> files,
                                                     const std::filesystem::path& folder);

/// The one of the GGUF `files` that the library would choose for `quant`, in all its parts, after
/// its vision file if that is wanted. Empty if there is none.
std::vector<std::filesystem::path> select_gguf(std::span<const std::filesystem::path> files,
                                               std::string_view quant, bool with_projector);

/// Every part of a split GGUF file, or else the file alone.
std::vector<std::filesystem::path> parts_of_gguf(const std::filesystem::path& file);

}  // namespace vlm::cli
