// vlm-bridge lends the Python package vlm-run's own code for downloads, folders and PDFs. Its one
// client is vlm/_bridge.py. Each field of its output ends with a zero byte. On failure it prints
// the cause in their place, and ends with status 1.

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/folder/scan.h"
#include "cli/hub/download.h"
#include "cli/input/document.h"
#include "cli/support/failure.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

void print_fields(std::initializer_list<std::string_view> fields) {
  for (const std::string_view field : fields) fmt::print("{}{}", field, '\0');
}

bool is_pdf(const std::string& path) { return Document(File(path, O_RDONLY)).is_pdf(); }

void print_files(const std::string& folder) {
  for (const FoundFile& file : list_files(folder)) {
    print_fields({file.path.native(), file.name, escape_invalid(file.error)});
  }
}

void print_pages(const std::string& path) {
  const std::vector<Page> pages = pages_of({.path = path});
  const bool is_sound = !pages.empty() && pages.front().error.empty();
  const std::string_view kind = is_sound && is_pdf(path) ? "pdf" : "";
  for (const Page& page : pages) {
    print_fields({std::to_string(page.id.page), page.digest, escape_invalid(page.error), kind});
  }
}

/// The page whose number is given, else all of them: for each, a field for its size and its pixels.
void print_rendered(const std::string& path, std::span<const std::string> number) {
  const Document document(File(path, O_RDONLY));
  if (!document.is_pdf()) return;
  const std::vector<Picture> pictures =
      number.empty() ? load_pages(path) : std::vector{document.page(std::stoi(number[0]) - 1)};
  for (const Picture& picture : pictures) {
    const vlm_part& part = picture.part;
    print_fields({fmt::format("{} {}", part.width, part.height)});
    std::fwrite(part.data, std::size_t{3} * part.width, part.height, stdout);
  }
}

void run(std::string_view command, const std::string& subject, std::span<const std::string> rest) {
  if (command == "files") return print_files(subject);
  if (command == "pages") return print_pages(subject);
  if (command == "render") return print_rendered(subject, rest);
  if (command != "download") fail("vlm-bridge has no command {}", command);
  download_if_missing(subject, {.offline = std::ranges::count(rest, "offline") > 0,
                                .needs_projector = std::ranges::count(rest, "vision") > 0});
}

}  // namespace
}  // namespace vlm::cli

int main(int argc, char** argv) {
  try {
    if (argc < 3) vlm::cli::fail("vlm-bridge is for the Python package alone");
    vlm::cli::run(argv[1], argv[2], std::vector<std::string>(argv + 3, argv + argc));
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stdout);
    return 1;
  }
}
