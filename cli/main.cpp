#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <new>

#include "cli/chat/chat.h"
#include "cli/folder/folder_run.h"
#include "cli/options.h"
#include "cli/question.h"
#include "cli/support/clock.h"
#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

/// Otherwise a file would take the number of a closed stream, and get what is written to that.
void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

void run(const Options& options) {
  if (!options.folder.empty()) return answer_folder(options);
  if (options.prompt) return answer_question(options);
  chat(options);
}

int exit_status_of(std::span<char* const> arguments) {
  try {
    reserve_standard_streams();
    // A limit on the size of files is then reported as a full disk is.
    std::signal(SIGXFSZ, SIG_IGN);
    catch_interrupts();
    if (const std::optional<Options> options = parse_options(arguments)) run(*options);
    throw_if_interrupted();
    return 0;
  } catch (const Interrupted&) {
    console::clear_status();
    exit_interrupted();
  } catch (const UsageError& error) {
    console::report(fmt::format("{} (see --help)", error.what()));
    return kBadUsage;
  } catch (const std::bad_alloc&) {
    console::report("out of memory");
  } catch (const std::exception& error) {
    console::report(error.what());
  }
  return kFailure;
}

}  // namespace
}  // namespace vlm::cli

int main(int argc, char** argv) {
  vlm::cli::process_start();
  return vlm::cli::exit_status_of({argv + 1, argv + argc});
}
