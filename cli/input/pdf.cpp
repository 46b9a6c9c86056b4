#include "cli/input/pdf.h"

#include <algorithm>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "cli/support/failure.h"
#include "cli/support/subprocess.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

/// As much as the models look at, and 175 dots an inch on A4. Unlike a fixed resolution, it also
/// suits scanners that call a page metres wide.
constexpr int kLongSidePixels = 2048;
constexpr int kMostPages = 100'000;
constexpr std::chrono::seconds kTimeLimit{300};

std::string last_line(const File& file) {
  const std::uint64_t count = std::min<std::uint64_t>(file.size(), 1024);
  const std::string tail(trim(file.read_at(file.size() - count, count)));
  return tail.empty() ? "it is damaged" : tail.substr(tail.rfind('\n') + 1);
}

File run_poppler(std::vector<std::string> arguments, const File& pdf) {
  // Poppler never sees the file's name, so it cannot take that for an option or a URL.
  arguments.emplace_back("/proc/self/fd/0");
  ProgramResult result = run_program(arguments, pdf, kTimeLimit);
  switch (result.end) {
    case ProgramResult::End::NotInstalled:
      fail("{} is a PDF, which needs {}: install poppler-utils", pdf.name(), arguments[0]);
    case ProgramResult::End::TimedOut:
      fail("cannot read the PDF {}: {} took over {} s", pdf.name(), arguments[0],
           kTimeLimit.count());
    case ProgramResult::End::Failed:
      fail("cannot read the PDF {}: {}", pdf.name(), last_line(result.errors));
    case ProgramResult::End::Succeeded: break;
  }
  return std::move(result.output);
}

}  // namespace

bool starts_as_pdf(std::string_view head) { return trim(head).starts_with("%PDF-"); }

int count_pdf_pages(const File& pdf) {
  const File output = run_poppler({"pdfinfo"}, pdf);
  const std::string report = "\n" + output.read_at(0, output.size());
  // The document's own title and keywords come first, and may hold the label too.
  constexpr std::string_view kLabel = "\nPages:";
  int pages = 0;
  if (const std::size_t at = report.rfind(kLabel); at != std::string::npos) {
    std::istringstream(report.substr(at + kLabel.size())) >> pages;
  }
  if (pages < 1 || pages > kMostPages) {
    fail("{} has {} pages; a PDF must have 1 to {}", pdf.name(), pages, kMostPages);
  }
  return pages;
}

Picture render_pdf_page(const File& pdf, int page) {
  const std::string number = std::to_string(page + 1);
  const File pixmap = run_poppler({"pdftoppm", "-f", number, "-l", number, "-cropbox", "-scale-to",
                                   std::to_string(kLongSidePixels)},
                                  pdf);
  // A binary PPM file is a short text header, then packed RGB rows.
  std::string magic;
  int width = 0;
  int height = 0;
  std::istringstream(pixmap.read_at(0, 64)) >> magic >> width >> height;
  const std::size_t pixel_bytes = std::size_t{3} * width * height;
  if (magic != "P6" || std::max(width, height) < kLongSidePixels || pixmap.size() < pixel_bytes) {
    fail("cannot read the PDF {}: page {} is damaged", pdf.name(), number);
  }
  const SharedBytes storage(pixmap);
  const std::byte* pixels = storage.span().last(pixel_bytes).data();
  return {pdf.name(), storage, vlm_image_pixels_part(pixels, width, height, VLM_PIXELS_RGB, 0)};
}

}  // namespace vlm::cli
