#pragma once

#include <string>
#include <string_view>

#include "engine/text/tools/typed_values.h"

namespace vlm::text {

/// Arguments such as <at><item>1</item></at>, as a JSON object. In the `marked` text, `prefix`
/// comes before each tag. It makes do where a tag or its prefix is missing.
std::string read_elements(std::string_view marked, std::string_view prefix,
                          const ValueTypes& types);

}  // namespace vlm::text
