#pragma once

#include <string_view>

/// Standard error: messages, and on a terminal a status line that is drawn over itself.
/// Any thread may use it.
namespace vlm::cli::console {

bool is_terminal();

/// Prints "PROGRAM: MESSAGE" as one line, whatever the message holds.
void report(std::string_view message);

/// Prints the program's own text as it is, and a newline.
void print(std::string_view text);

/// Prints a piece of a model's text, dimmed on a terminal, with no control character that acts.
void print_aside(std::string_view text);

/// These do nothing unless standard error is a terminal that can redraw a line.
void show_status(std::string_view text);
void clear_status();
void send_control(std::string_view sequence);

}  // namespace vlm::cli::console
