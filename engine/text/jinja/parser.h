#pragma once

#include <string_view>

#include "engine/text/jinja/syntax.h"

namespace vlm::text::jinja {

/// Parses the part of Jinja that chat templates use. An error names the line and the construct.
Block parse(std::string_view source);

}  // namespace vlm::text::jinja
