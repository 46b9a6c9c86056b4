#include "engine/schema/schemas.h"

#include "base/error.h"

namespace vlm::engine {

std::unique_ptr<Constraint> Schemas::constrain(std::string_view) {
  fail(ErrorCode::Unsupported, "this build cannot enforce a JSON schema");
}

}  // namespace vlm::engine
