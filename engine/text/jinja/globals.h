#pragma once

#include <deque>

#include "engine/text/jinja/value.h"

namespace vlm::text::jinja {

/// The functions that transformers offers every template. `namespaces` keeps those that are made.
Variables global_functions(std::deque<Variables>& namespaces);

}  // namespace vlm::text::jinja
