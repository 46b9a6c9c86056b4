#pragma once

#include <string>

#include "cli/inspect/report.h"

namespace vlm::inspect {

/// The report, for a person.
std::string as_tables(const Json& report);

/// Text from a file, on one line and with nothing that a terminal would obey.
std::string one_line(std::string_view text);

}  // namespace vlm::inspect
