#pragma once

#include <filesystem>
#include <set>
#include <string_view>

namespace vlm::loaders {

inline constexpr std::string_view kSingleSafetensors = "model.safetensors";
inline constexpr std::string_view kSafetensorsIndex = "model.safetensors.index.json";

/// Whether it is AutoGPTQ's name for a checkpoint's one file, as gptq_model-4bit-128g.safetensors.
bool is_autogptq_name(std::string_view file);

/// The names of the files that hold a folder's tensors, or, unless it is empty, of those that go
/// with the file `named`. They need not exist. None if the folder has no checkpoint.
std::set<std::filesystem::path> find_shards(const std::filesystem::path& folder,
                                            const std::filesystem::path& named);

}  // namespace vlm::loaders
