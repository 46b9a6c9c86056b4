#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <map>

#include "base/cpu.h"
#include "base/error.h"
#include "bench/compare.h"
#include "bench/limits.h"
#include "bench/model_workloads.h"
#include "bench/profile.h"
#include "bench/requests.h"
#include "bench/suite.h"
#include "bench/tune.h"

namespace vlm::bench {
namespace {

constexpr const char* kExamples = R"(Examples:
  vlm-bench limits
  vlm-bench kernels --isa all --shape 18944x3584 --format Q4_0 --rows 1 8
  vlm-bench kernels --benchmark_filter=attention --benchmark_repetitions=5 --benchmark_out=a.json
  vlm-bench compare a.json b.json
  vlm-bench model -m m.gguf --batch 1 8
  vlm-bench profile -m m.gguf --trace trace.json
  vlm-bench tune

`kernels` and `model` take Google Benchmark's flags too. VLM_ISA sets a ceiling.)";

struct Options {
  int threads = default_thread_count();
  kernels::Precision precision = kernels::Precision::Fast;
  std::vector<std::string> isas;
  SuiteOptions suite;
  ModelOptions model;
  Index images = 1000;
  std::string trace;
  std::string before, after;
};

std::vector<const kernels::Isa*> chosen_isas(const std::vector<std::string>& names) {
  if (names.empty()) return {&kernels::default_isa()};
  std::vector<const kernels::Isa*> isas;
  for (const std::string& name : names) {
    if (name != "all") isas.push_back(&kernels::choose_isa(name));
    for (const kernels::Isa& isa : kernels::all_isas()) {
      if (name == "all" && !isa.name.starts_with("emulated") && isa.runs_here())
        isas.push_back(&isa);
    }
  }
  return isas;
}

void time_workloads(const std::vector<Workload>& workloads, const Options& options) {
  for (const kernels::Isa* isa : chosen_isas(options.isas)) {
    for (const Workload& workload : workloads)
      register_workload(workload, options.threads, options.precision, *isa);
  }
  benchmark::AddCustomContext("cpu", cpu_name());
  benchmark::AddCustomContext("team", fmt::format("{} threads", options.threads));
  benchmark::RunSpecifiedBenchmarks();
}

void add_model_name(CLI::App& command, ModelOptions& model, bool required) {
  command.add_option("-m,--model", model.name, "As for vlm-run, but never downloaded")
      ->required(required);
  command.add_option("--mmproj", model.projector, "The vision file");
}

void add_model_options(CLI::App& command, Options& options, bool required) {
  ModelOptions& model = options.model;
  const std::map<std::string, kernels::CacheFormat> formats{
      {"f16", kernels::CacheFormat::F16},
      {"int8", kernels::CacheFormat::Int8},
      {"int8-hadamard", kernels::CacheFormat::Int8Hadamard}};
  add_model_name(command, model, required);
  command.add_option("--image", model.image, "Also time decoding and resizing this picture");
  command.add_option("--prompt-tokens", model.prompt_tokens, "Lengths of prefill")
      ->check(CLI::PositiveNumber);
  command.add_option("--context", model.contexts, "Positions before decode")
      ->check(CLI::PositiveNumber);
  command.add_option("--batch", model.batches, "Sequences that decode together")
      ->check(CLI::PositiveNumber);
  command.add_option("--cache-format", model.cache_format)
      ->transform(CLI::CheckedTransformer(formats));
}

void add_commands(CLI::App& app, Options& options) {
  app.add_subcommand("limits", "Measure this machine's arithmetic and memory")->callback([&] {
    print_limits(options.threads);
  });

  CLI::App* kernels =
      app.add_subcommand("kernels", "Time kernels as a share of the limit, beside Eigen");
  kernels->add_option("--isa", options.isas, "ISAs to time, or all");
  kernels->add_option("-m,--model", options.suite.model, "Take shapes and formats from this model");
  kernels->add_option("--shape", options.suite.shapes, "Weights, as OUTPUTSxDEPTH");
  kernels->add_option("--format", options.suite.formats, "Weight formats, such as Q4_0");
  kernels->add_option("--rows", options.suite.rows, "Rows of activations")
      ->check(CLI::PositiveNumber);
  kernels->callback([&] { time_workloads(kernel_suite(options.suite), options); });

  CLI::App* model = app.add_subcommand("model", "Time a model's phases");
  add_model_options(*model, options, true);
  model->callback([&] { time_workloads(model_phases(options.model), options); });

  CLI::App* profiler = app.add_subcommand("profile", "Show a request's time by operation");
  add_model_options(*profiler, options, true);
  profiler->add_option("--trace", options.trace, "Write a timeline that Perfetto opens");
  profiler->callback([&] {
    profile(model_phases(options.model), options.threads, options.precision, options.trace);
  });

  CLI::App* follow_up = app.add_subcommand("follow-up", "Time a second question about a picture");
  add_model_name(*follow_up, options.model, true);
  follow_up->add_option("--image", options.model.image)->required();
  follow_up->callback([&] { time_second_question(options.model, options.threads); });

  CLI::App* memory = app.add_subcommand("memory", "Watch memory over many different pictures");
  add_model_name(*memory, options.model, true);
  memory->add_option("--images", options.images)->check(CLI::PositiveNumber)->capture_default_str();
  memory->callback([&] { watch_memory(options.model, options.threads, options.images); });

  CLI::App* comparer = app.add_subcommand("compare", "Compare two files from --benchmark_out");
  comparer->add_option("before", options.before)->required();
  comparer->add_option("after", options.after)->required();
  comparer->callback([&] { compare(options.before, options.after); });

  CLI::App* tuner = app.add_subcommand("tune", "Sweep block sizes and save a profile for this CPU");
  add_model_options(*tuner, options, false);
  tuner->callback([&] {
    tune(options.model.name.empty() ? tuning_suite() : model_phases(options.model),
         options.threads);
  });
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Times vlm's kernels and models against this machine's limits.", "vlm-bench");
  app.footer(kExamples)->require_subcommand(1)->fallthrough();
  app.add_option_function<int>(
         "-t,--threads", [&](int asked) { options.threads = kernels::runnable_threads(asked); },
         "At most one runs for each CPU, as in the engine")
      ->check(CLI::PositiveNumber);
  app.add_option("--precision", options.precision)
      ->transform(CLI::CheckedTransformer(std::map<std::string, kernels::Precision>{
          {"fast", kernels::Precision::Fast}, {"exact", kernels::Precision::Exact}}));
  add_commands(app, options);
  // Google Benchmark removes its own flags, and would answer --help itself.
  const bool wants_help = std::ranges::count(std::span(argv, argc), std::string_view("--help")) > 0;
  if (!wants_help) benchmark::Initialize(&argc, argv);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return 0;
}

}  // namespace
}  // namespace vlm::bench

int main(int argc, char** argv) {
  try {
    return vlm::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "vlm-bench: {}\n", error.what());
    return 1;
  }
}
