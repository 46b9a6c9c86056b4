#include "cli/chat/chat.h"
#include "cli/folder/folder_run.h"
#include "cli/options.h"
#include "cli/question.h"
#include "cli/support/clock.h"
#include "cli/support/program.h"

int main(int argc, char** argv) {
  using namespace vlm::cli;
  process_start();
  return run_program("vlm-run", [&] {
    const std::optional<Options> options = parse_options({argv + 1, argv + argc});
    if (!options) return;
    if (!options->folder.empty()) return answer_folder(*options);
    if (options->prompt) return answer_question(*options);
    chat(*options);
  });
}
