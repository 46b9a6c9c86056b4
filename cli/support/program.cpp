#include "cli/support/program.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <new>

#include "cli/support/console.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

std::string_view own_name = "vlm";

/// Otherwise a file would take the number of a closed stream, and get what is written to that.
void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int run_program(std::string_view name, const std::function<void()>& run) {
  own_name = name;
  try {
    reserve_standard_streams();
    // A limit on the size of files is then reported as a full disk is.
    std::signal(SIGXFSZ, SIG_IGN);
    catch_interrupts();
    run();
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

std::string_view program_name() { return own_name; }

}  // namespace vlm::cli
