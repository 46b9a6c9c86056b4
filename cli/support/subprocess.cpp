#include "cli/support/subprocess.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "cli/support/clock.h"
#include "cli/support/failure.h"
#include "cli/support/interrupt.h"

namespace vlm::cli {
namespace {

using End = ProgramResult::End;

End wait_for(pid_t child, std::chrono::seconds time_limit) {
  const Clock::time_point deadline = Clock::now() + time_limit;
  int status = 0;
  bool killed = false;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (interrupted() || Clock::now() > deadline) killed = kill(child, SIGKILL) == 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  throw_if_interrupted();
  if (killed) return End::TimedOut;
  return WIFEXITED(status) && WEXITSTATUS(status) == 0 ? End::Succeeded : End::Failed;
}

}  // namespace

ProgramResult run_program(std::vector<std::string> arguments, const File& input,
                          std::chrono::seconds time_limit) {
  // Files in place of pipes: the child never blocks on them, and its output can be mapped.
  ProgramResult result{End::NotInstalled, File::in_memory(input.name()),
                       File::in_memory(input.name())};
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, result.output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, result.errors.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);

  if (error == 0) {
    result.end = wait_for(child, time_limit);
  } else if (error != ENOENT) {
    fail_to("run", arguments[0], error);
  }
  return result;
}

}  // namespace vlm::cli
