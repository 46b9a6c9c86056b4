#include <cstdio>
#include <exception>
#include <nlohmann/json.hpp>

#include "cli/inspect/options.h"
#include "cli/inspect/report.h"
#include "cli/inspect/table.h"
#include "cli/support/failure.h"

namespace vlm::inspect {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

void run(const Options& options) {
  const Json report = make_report(options);
  const std::string text = options.json
                               ? report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'
                               : as_tables(report);
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    cli::fail_to("write to", "standard output");
  }
}

int report_failure(std::string_view message, int status) {
  std::fprintf(stderr, "vlm-inspect: %s\n", one_line(message).c_str());
  return status;
}

}  // namespace
}  // namespace vlm::inspect

int main(int argc, char** argv) {
  using namespace vlm::inspect;
  try {
    if (const std::optional<Options> options = parse_options(argc, argv)) run(*options);
    return 0;
  } catch (const vlm::cli::UsageError& error) {
    return report_failure(std::string(error.what()) + " (see --help)", kBadUsage);
  } catch (const std::exception& error) {
    return report_failure(error.what(), kFailure);
  }
}
