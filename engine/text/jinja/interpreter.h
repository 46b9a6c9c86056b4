#pragma once

#include "engine/text/jinja/syntax.h"

namespace vlm::text::jinja {

/// Renders as transformers' sandboxed Jinja does, byte for byte, or throws an error that names the
/// line and the construct. What came from a user in `variables` is still marked so in the result,
/// and unlike in Jinja a search does not find a tag there.
PromptText render(const Block& block, Variables variables);

}  // namespace vlm::text::jinja
