#include "cli/input/document.h"

#include <span>
#include <utility>

#include "cli/input/pdf.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/http.h"
#include "vlm/vlm.hpp"

namespace vlm::cli {
namespace {

constexpr std::uint64_t kMostFileMebibytes = 1024;
constexpr std::uint64_t kMostUrlMebibytes = 128;
constexpr std::chrono::seconds kUrlTimeLimit{120};
constexpr int kMostPagesInMessage = 64;

File copy_into_memory(const std::string& source) {
  const bool is_url = is_http_url(source);
  const std::uint64_t most_mebibytes = is_url ? kMostUrlMebibytes : kMostFileMebibytes;
  File copy = File::in_memory(source == "-" ? "standard input" : source);
  const auto check_size = [&](std::uint64_t size) {
    if (size > most_mebibytes << 20) {
      fail("{} is over the limit of {} MiB for an image", copy.name(), most_mebibytes);
    }
  };
  const auto append = [&](std::string_view bytes) {
    check_size(copy.size() + bytes.size());
    copy.write(bytes);
  };

  if (is_url) {
    try {
      http_get({.url = source, .time_limit = kUrlTimeLimit}, append);
    } catch (const HttpError& error) {
      fail("cannot fetch {}: {}", source, error.what());
    }
  } else {
    const File original = File::input(source);
    if (S_ISDIR(original.status().st_mode)) {
      fail("{} is a folder: use --images FOLDER --output FILE.jsonl", source);
    }
    check_size(original.size());
    original.read_to_end(append);
  }
  return copy;
}

}  // namespace

Document::Document(File file) : file_(std::move(file)) {
  const std::string head = file_.read_at(0, VLM_IMAGE_SIGNATURE_SIZE);
  is_image_ = is_image(std::as_bytes(std::span(head)));
  is_pdf_ = starts_as_pdf(head);
}

int Document::count_pages() const {
  if (is_pdf_) return count_pdf_pages(file_);
  try {
    return image_page_count(SharedBytes(file_).span());
  } catch (const Exception& error) {
    fail("{}: {}", file_.name(), error.what());
  }
}

Picture Document::page(int index) const {
  if (is_pdf_) return render_pdf_page(file_, index);
  const SharedBytes storage(file_);
  return {file_.name(), storage, image_part(storage.span(), index)};
}

std::vector<Picture> load_pages(const std::string& source) {
  const Document document(copy_into_memory(source));
  const int pages = document.count_pages();
  if (pages > kMostPagesInMessage) {
    fail("{} has {} pages, and one message takes {}: --images answers for each page apart",
         document.file().name(), pages, kMostPagesInMessage);
  }
  std::vector<Picture> pictures;
  for (int index = 0; index < pages; ++index) {
    console::show_status(fmt::format("Reading page {}/{}", index + 1, pages));
    pictures.push_back(document.page(index));
  }
  console::clear_status();
  return pictures;
}

}  // namespace vlm::cli
