#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace vlm::loaders {

/// The model among one repository's GGUF `files` whose name has `quant`; without one, the best
/// everyday choice. It goes by names alone, so the files need not be here.
std::optional<std::filesystem::path> choose_model(std::span<const std::filesystem::path> files,
                                                  std::string_view quant);

/// Likewise the mmproj, unquantized if there is such.
std::optional<std::filesystem::path> choose_projector(std::span<const std::filesystem::path> files);

/// The best everyday choice in a folder. Throws InvalidArgument if it holds different models.
std::optional<std::filesystem::path> choose_model_in_folder(const std::filesystem::path& folder);

/// The projectors in the folder of `model`. A link is not followed: its target is often a blob
/// with no named neighbours.
std::vector<std::filesystem::path> projectors_beside(const std::filesystem::path& model);

}  // namespace vlm::loaders
