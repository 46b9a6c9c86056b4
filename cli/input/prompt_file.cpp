#include "cli/input/prompt_file.h"

#include "cli/support/failure.h"
#include "cli/support/file.h"
#include "cli/support/text.h"

namespace vlm::cli {

std::string read_prompt_file(const std::string& path, bool keep_final_newlines) {
  constexpr std::size_t kMostMebibytes = 16;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

  const File file = File::input(path);
  std::string text;
  file.read_to_end([&](std::string_view bytes) {
    for (const char byte : bytes) {
      if (byte == '\n' && text.ends_with('\r')) text.pop_back();
      text += byte;
    }
    if (text.size() > kMostMebibytes << 20) {
      fail("{} is over the limit of {} MiB for a prompt", file.name(), kMostMebibytes);
    }
  });
  if (!is_text(text)) {
    fail("{} is not UTF-8 text: save a prompt as UTF-8, and give a picture with --image",
         file.name());
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (!keep_final_newlines) text.erase(text.find_last_not_of('\n') + 1);
  return text;
}

}  // namespace vlm::cli
