#include "cli/folder/scan.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <set>
#include <utility>

#include "cli/folder/content_hash.h"
#include "cli/input/document.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"
#include "cli/support/text.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;

/// A file with such a name that is no picture we read is damaged or unsupported, and must not be
/// passed over in silence.
bool is_named_as_picture(const fs::path& path) {
  constexpr std::array kExtensions{".arw",  ".avif", ".bmp", ".cr2",  ".cr3", ".dng", ".gif",
                                   ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".jxl", ".nef",
                                   ".pdf",  ".png",  ".tif", ".tiff", ".webp"};
  // macOS keeps a file's attributes in ._NAME on disks that are not its own.
  return !path.filename().native().starts_with("._") &&
         std::ranges::count(kExtensions, ascii_lower(path.extension().native())) > 0;
}

class Walker {
 public:
  std::vector<FoundFile> walk(const fs::path& root) {
    std::error_code error;
    if (fs::is_regular_file(root, error)) {
      add_file(root, root.filename());
    } else {
      if (const fs::directory_iterator probe(root, error); error) {
        fail_to("read the folder", root.native(), error.value());
      }
      add_folder(root, "");
    }
    for (; !linked_folders_.empty(); linked_folders_.pop_front()) {
      add_folder(linked_folders_.front().first, linked_folders_.front().second);
    }
    return std::move(files_);
  }

 private:
  void add_folder(const fs::path& folder, const fs::path& name) {
    std::vector<fs::directory_entry> entries;
    try {
      if (!visited_.insert(fs::canonical(folder)).second) return;
      entries.assign(fs::directory_iterator(folder), {});
    } catch (const fs::filesystem_error& error) {
      add_file(folder, name,
               fmt::format("cannot read {}: {}", folder.string(), error.code().message()));
    }
    std::sort(entries.begin(), entries.end());
    for (const fs::directory_entry& entry : entries) {
      throw_if_interrupted();
      const fs::path entry_name = name / entry.path().filename();
      std::error_code error;
      if (!entry.is_directory(error)) {
        if (!entry.is_other(error)) add_file(entry, entry_name);
      } else if (entry.is_symlink(error)) {
        linked_folders_.emplace_back(entry, entry_name);
      } else {
        add_folder(entry, entry_name);
      }
    }
  }

  void add_file(const fs::path& path, const fs::path& name, std::string error = "") {
    files_.push_back({path, escape_invalid(name.native()), std::move(error)});
  }

  std::vector<FoundFile> files_;
  /// Links are followed last and no folder twice, so a folder keeps its real name and loops end.
  std::deque<std::pair<fs::path, fs::path>> linked_folders_;
  std::set<fs::path> visited_;
};

}  // namespace

std::vector<FoundFile> list_files(const fs::path& folder) { return Walker().walk(folder); }

std::vector<Page> pages_of(const FoundFile& file) {
  if (!file.error.empty()) return {Page{{file.name}, file.path, "", file.error}};
  const bool must_be_picture = is_named_as_picture(file.path);
  if (std::error_code error; !must_be_picture && !fs::exists(file.path, error) && !error) return {};
  try {
    const Document document(File(file.path, O_RDONLY));
    if (!document.is_recognized() && !must_be_picture) return {};
    const int count = document.count_pages();
    const std::string digest = hash_content(document.file());
    const bool is_numbered = count > 1 || document.is_pdf();
    std::vector<Page> pages;
    for (int page = 1; page <= count; ++page) {
      pages.push_back({{file.name, is_numbered ? page : 0}, file.path, digest});
    }
    return pages;
  } catch (const std::runtime_error& error) {
    return {Page{{file.name}, file.path, "", error.what()}};
  }
}

std::vector<Page> scan_folder(const fs::path& folder) {
  std::vector<Page> pages;
  for (const FoundFile& file : list_files(folder)) {
    throw_if_interrupted();
    std::ranges::move(pages_of(file), std::back_inserter(pages));
    console::show_status("Found " + count_of(pages.size(), "image"));
  }
  console::clear_status();
  std::ranges::sort(pages, {}, &Page::id);
  return pages;
}

}  // namespace vlm::cli
