#include <csignal>
#include <optional>

#include "cli/serve/service.h"
#include "cli/support/console.h"
#include "cli/support/interrupt.h"
#include "cli/support/program.h"

namespace vlm::cli::serve {
namespace {

/// Beyond those that wait for an answer: idle ones, and those on their way in or out.
constexpr std::size_t kSpareConnections = 512;

/// While it lives, SIGINT and SIGTERM set the event. The same signal again ends the process.
class StopSignals {
 public:
  explicit StopSignals(const Event& event) {
    stopping = &event;
    handle([](int) { stopping->set(); });
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() { handle(SIG_DFL); }

 private:
  static void handle(void (*handler)(int)) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  }

  static inline const Event* stopping = nullptr;
};

void run(const ServerOptions& options) {
  std::signal(SIGPIPE, SIG_IGN);
  Listener listener(options.host, options.port);  // A port in use is known before a long download.
  const Engine engine = load_model(options.model, false);

  Commons commons(static_cast<std::size_t>(options.request_mebibytes) << 20);
  Service service(engine, options, Access(options.access, listener.is_loopback()), commons);
  const StopSignals signals(commons.stopping);
  throw_if_interrupted();

  if (!engine.info().has_vision) {
    console::report(fmt::format("images will be refused: {}", engine.info().why_no_vision));
  }
  if (!listener.is_loopback() && options.access.keys.empty()) {
    console::report("anyone who can reach this machine can use the model: consider --api-key");
  }
  console::report(fmt::format("serving {} at {}", options.alias, listener.url()));
  serve_http(listener, commons, service, service.capacity() + kSpareConnections);
}

}  // namespace
}  // namespace vlm::cli::serve

int main(int argc, char** argv) {
  using namespace vlm::cli;
  return run_program("vlm-serve", [&] {
    if (const auto options = serve::parse_server_options({argv + 1, argv + argc})) {
      serve::run(*options);
    }
  });
}
