#pragma once

#include <histedit.h>

#include <memory>
#include <optional>
#include <string>

namespace vlm::cli {

/// Reads lines from the terminal, with editing and history. Pasted text stays one entry, however
/// many lines it has.
class LineEditor {
 public:
  LineEditor();

  /// Returns nothing at the end of input. Ctrl-C throws Interrupted.
  std::optional<std::string> read();

 private:
  std::unique_ptr<History, void (*)(History*)> history_;
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_;
};

}  // namespace vlm::cli
