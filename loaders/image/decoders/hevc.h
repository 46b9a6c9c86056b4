#pragma once

#include <cstddef>
#include <span>

namespace vlm::loaders {

/// Whether `unit` is a sequence parameter set whose block sizes contradict each other or its
/// picture's size. libde265 refuses such a set too, but says so on stderr.
bool is_impossible_hevc_sequence(std::span<const std::byte> unit);

}  // namespace vlm::loaders
