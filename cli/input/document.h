#pragma once

#include <string>
#include <vector>

#include "cli/input/picture.h"
#include "cli/support/file.h"

namespace vlm::cli {

/// An image or a PDF, known by its content.
class Document {
 public:
  explicit Document(File file);

  const File& file() const { return file_; }
  bool is_pdf() const { return is_pdf_; }
  /// False for files of other kinds. One that is recognized may still be damaged.
  bool is_recognized() const { return is_image_ || is_pdf_; }

  int count_pages() const;
  /// `index` counts from 0.
  Picture page(int index) const;

 private:
  File file_;
  bool is_image_;
  bool is_pdf_;
};

/// Every page of the document at a path, at a URL, or for "-" on standard input. They are copies,
/// which later changes to the file leave alone.
std::vector<Picture> load_pages(const std::string& source);

}  // namespace vlm::cli
