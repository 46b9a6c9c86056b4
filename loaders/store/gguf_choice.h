#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace vlm::loaders {

/// The model among GGUF `files` whose name has `quant`; without one, the best everyday choice.
/// It goes by names alone: an mmproj and the later parts of a split file do not count. Throws
/// InvalidArgument if the files hold different models.
std::optional<std::filesystem::path> choose_model(std::span<const std::filesystem::path> files,
                                                  std::string_view quant);

/// The mmproj among one repository's `files`, unquantized if there is such.
std::optional<std::filesystem::path> choose_projector(std::span<const std::filesystem::path> files);

/// By content. A file too damaged to tell goes by its name, so that the damage can be reported.
bool is_projector(const std::filesystem::path& file);

/// The projectors in the folder of `model`. A link is not followed: its target is often a blob
/// with no named neighbours.
std::vector<std::filesystem::path> projectors_beside(const std::filesystem::path& model);

}  // namespace vlm::loaders
