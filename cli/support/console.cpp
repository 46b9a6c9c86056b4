#include "cli/support/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>

#include "cli/support/program.h"
#include "cli/support/text.h"

namespace vlm::cli::console {
namespace {

std::mutex mutex;
bool status_is_shown = false;

void replace_status(std::string text, bool is_status) {
  const std::scoped_lock lock(mutex);
  if (status_is_shown) text.insert(0, "\r\x1b[K");
  std::fwrite(text.data(), 1, text.size(), stderr);
  status_is_shown = is_status;
}

std::string one_line(std::string_view text) {
  std::string line = escape_controls(trim(text));
  std::ranges::replace(line, '\n', ' ');
  return line;
}

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return is_terminal() && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t columns() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

bool is_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) != 0;
  return terminal;
}

void report(std::string_view message) {
  print(fmt::format("{}: {}", program_name(), one_line(message)));
}

void print(std::string_view text) { replace_status(fmt::format("{}\n", text), false); }

void print_aside(std::string_view text) {
  const std::string safe = escape_controls(text);
  replace_status(can_redraw() ? fmt::format("\x1b[2m{}\x1b[22m", safe) : safe, false);
}

void show_status(std::string_view text) {
  // A line that wrapped could not be drawn over.
  if (can_redraw()) replace_status(one_line(text).substr(0, columns() - 1), true);
}

void clear_status() { replace_status("", false); }

void send_control(std::string_view sequence) {
  if (can_redraw()) replace_status(std::string(sequence), false);
}

}  // namespace vlm::cli::console
