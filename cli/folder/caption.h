#pragma once

#include <string_view>

#include "cli/folder/scan.h"

namespace vlm::cli {

/// Writes NAME.txt beside the image, or NAME.pageN.txt for a numbered page. A file that is already
/// there is left as it is, with a notice if it says something else.
void write_caption(const Page& page, std::string_view text);

}  // namespace vlm::cli
