#pragma once

#include <functional>
#include <string_view>

namespace vlm::cli {

/// The body of main(). It catches Ctrl-C, and turns an exception from `run` into one line on
/// standard error and an exit status. `name` must be a literal.
int run_program(std::string_view name, const std::function<void()>& run);

std::string_view program_name();

}  // namespace vlm::cli
