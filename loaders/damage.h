#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "base/error.h"

/// The ways in which a file of weights can be wrong, worded alike for every container.
namespace vlm::loaders {

template <class... Args>
[[noreturn]] void fail_damaged(std::string_view file, fmt::format_string<Args...> format,
                               Args&&... args) {
  fail(ErrorCode::BadModel, "{} is damaged: {}; download it again", file,
       fmt::format(format, std::forward<Args>(args)...));
}

/// The file ends after `size` bytes, before the end of `part`.
[[noreturn]] void fail_incomplete(std::string_view file, std::size_t size, std::string_view part);

[[noreturn]] void fail_unsupported_type(std::string_view file, std::string_view tensor,
                                        std::string_view type);

/// The file is neither GGUF nor safetensors. Says what it is, where its first bytes tell.
[[noreturn]] void fail_foreign(std::string_view file, std::span<const std::byte> bytes);

}  // namespace vlm::loaders
