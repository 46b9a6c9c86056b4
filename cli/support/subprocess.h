#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cli/support/file.h"

namespace vlm::cli {

struct ProgramResult {
  enum class End { Succeeded, Failed, TimedOut, NotInstalled };
  End end;
  File output;
  File errors;
};

/// Runs a program from the PATH, with no shell between, on `input` as its standard input.
ProgramResult run_program(std::vector<std::string> arguments, const File& input,
                          std::chrono::seconds time_limit);

}  // namespace vlm::cli
