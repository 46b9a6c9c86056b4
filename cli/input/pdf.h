#pragma once

#include <string_view>

#include "cli/input/picture.h"
#include "cli/support/file.h"

// PDFs go through Poppler's programs, which keeps its licence and its crashes out of ours.
namespace vlm::cli {

bool starts_as_pdf(std::string_view head);
int count_pdf_pages(const File& pdf);
/// `page` counts from 0.
Picture render_pdf_page(const File& pdf, int page);

}  // namespace vlm::cli
