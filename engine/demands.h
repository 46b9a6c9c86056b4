#pragma once

#include <memory>
#include <vector>

#include "engine/prompt.h"
#include "engine/sampling/constraint.h"
#include "engine/schema/schemas.h"
#include "vlm/vlm.h"

namespace vlm::engine {

/// One way for a call to go.
struct CallScript {
  std::vector<TokenId> heading;           ///< Up to the arguments. None starts with another.
  std::unique_ptr<Constraint> arguments;  ///< Null where they are not JSON, and so are free.
};

/// What a request's schema and choice of tools ask of its answer.
struct Demands {
  std::unique_ptr<Constraint> answer;
  bool must_call = false;
  std::vector<CallScript> calls;     ///< If there are any, a call follows one and ends the answer.
  std::vector<TokenId> call_ending;  ///< After arguments that are JSON.
  std::vector<TokenId> line_breaks;  ///< One may come before a call that must be made.
  std::vector<TokenId> barred;
};

/// Refuses whatever it cannot enforce.
Demands make_demands(const vlm_request& request, const Prompt& prompt,
                     const text::Tokenizer& tokenizer, Schemas& schemas);

}  // namespace vlm::engine
