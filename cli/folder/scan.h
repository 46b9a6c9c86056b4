#pragma once

#include <compare>
#include <filesystem>
#include <string>
#include <vector>

namespace vlm::cli {

/// What a record is about.
struct PageId {
  std::string image;  ///< The path within the folder, as valid UTF-8.
  int page = 0;       ///< From 1 in a PDF or a file of several pages, otherwise 0.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in the implied `<=> 0`.
  auto operator<=>(const PageId&) const = default;
};

struct Page {
  PageId id;
  std::filesystem::path path;
  std::string digest;  ///< Changes with the file's content.
  std::string error;   ///< Set if the file has already proved unreadable.
};

struct FoundFile {
  std::filesystem::path path;
  std::string name;   ///< The path within the folder, as valid UTF-8.
  std::string error;  ///< Set for a folder that cannot be read.
};

/// The first step of scan_folder(), which opens no file.
std::vector<FoundFile> list_files(const std::filesystem::path& folder);

/// The second step, which reads one file.
std::vector<Page> pages_of(const FoundFile& file);

/// Every page of every image and PDF in and below `folder`, in order. A lone file serves too.
/// Files of other kinds are left out, unless their names claim that they are pictures.
std::vector<Page> scan_folder(const std::filesystem::path& folder);

}  // namespace vlm::cli
