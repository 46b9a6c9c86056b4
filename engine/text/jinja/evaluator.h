#pragma once

#include <cstddef>
#include <memory>

#include "engine/text/jinja/arguments.h"
#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/syntax.h"

namespace vlm::text::jinja {

struct Scope {
  Variables variables;
  std::shared_ptr<const Scope> outer;
  Value captured;  ///< The output of the latest Capture statement.
};

/// Evaluates expressions, and keeps one rendering within its limits.
class Evaluator {
 public:
  Value evaluate(const Expression& expression, const Scope& scope);

  /// Counts a step and a level of depth.
  DepthGuard descend();
  /// Counts work on this many bytes.
  void charge(std::size_t bytes);

 private:
  std::size_t steps_ = 0;
  int depth_ = 0;
};

}  // namespace vlm::text::jinja
