#include "cli/folder/caption.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "cli/support/console.h"
#include "cli/support/file.h"

namespace vlm::cli {

void write_caption(const Page& page, std::string_view text) {
  if (text.empty()) return;  // Such a file would stand in the way of a real answer.
  namespace fs = std::filesystem;
  fs::path path = page.path;
  path.replace_extension(page.id.page > 0 ? fmt::format("page{}.txt", page.id.page) : "txt");

  std::error_code error;
  if (!fs::exists(fs::symlink_status(path, error))) {
    StagedFile caption(path);
    caption.file().write(text);
    caption.publish();
  } else if (!fs::is_regular_file(path, error) ||
             File(path, O_RDONLY).read_at(0, text.size() + 1) != text) {
    console::report(
        fmt::format("keeping {}, which is not the answer about {}", path.string(), page.id.image));
  }
}

}  // namespace vlm::cli
