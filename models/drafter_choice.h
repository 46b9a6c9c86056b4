#pragma once

#include <optional>
#include <string>

#include "models/model.h"
#include "models/mtp.h"

namespace vlm::models {

/// LoadOptions::draft, with "auto" replaced by the path of a drafter that comes with the model.
std::string resolve_draft(const std::string& draft, const loaders::Checkpoint& checkpoint);

/// Gives the model the drafter that `draft` names. `own` is its MTP layer, if that was bound to
/// run.
void attach_drafter(Model& model, const std::string& draft, std::optional<MtpWeights> own);

}  // namespace vlm::models
