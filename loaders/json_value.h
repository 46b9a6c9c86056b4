#pragma once

// The library's JSON documents. They are nlohmann's, except that they can be freed when memory has
// run out: its own destructor allocates a stack, and ends the process if that fails.

#include <nlohmann/json.hpp>

namespace vlm::loaders {

/// The last argument only makes this a type of our own, whose destructor we may replace.
template <template <class, class, class...> class Object>
using BasicJson =
    nlohmann::basic_json<Object, std::vector, std::string, bool, std::int64_t, std::uint64_t,
                         double, std::allocator, nlohmann::adl_serializer, std::vector<char>>;

using Json = BasicJson<std::map>;
using OrderedJson = BasicJson<nlohmann::ordered_map>;

/// Frees a value's members by recursion, which leaves nlohmann's stack nothing to hold. That stack
/// still takes over at depths that no valid input has.
template <class Value>
void free_members(Value& value) noexcept {
  constexpr int kDeepest = 256;
  thread_local int depth = 0;
  if (!value.is_structured() || depth == kDeepest) return;
  ++depth;
  value.clear();
  --depth;
}

}  // namespace vlm::loaders

// From 3.11.3, a member frees the value itself.
#if NLOHMANN_JSON_VERSION_MINOR == 11 && NLOHMANN_JSON_VERSION_PATCH < 3
#define VLM_FREE_JSON_VALUE m_value.destroy(m_type)
#else
#define VLM_FREE_JSON_VALUE
#endif

template <>
inline vlm::loaders::Json::~basic_json() noexcept {
  vlm::loaders::free_members(*this);
  VLM_FREE_JSON_VALUE;
}

template <>
inline vlm::loaders::OrderedJson::~basic_json() noexcept {
  vlm::loaders::free_members(*this);
  VLM_FREE_JSON_VALUE;
}

#undef VLM_FREE_JSON_VALUE
