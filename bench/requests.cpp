#include "bench/requests.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <random>

#include "vlm/vlm.hpp"

namespace vlm::bench {
namespace {

Engine load(const ModelOptions& model, int threads) {
  EngineOptions options;
  options.model = model.name.c_str();
  options.mmproj = model.projector.empty() ? nullptr : model.projector.c_str();
  options.threads = threads;
  return Engine(options);
}

Result ask(const Engine& engine, const vlm_part& image, std::string_view question,
           Request request = {}) {
  const std::array parts{image, text_part(question)};
  const vlm_message turn = message("user", parts);
  request.messages = &turn;
  request.message_count = 1;
  request.max_tokens = 1;
  return engine.generate(request);
}

}  // namespace

void time_second_question(const ModelOptions& options, int threads) {
  const Engine engine = load(options, threads);
  const vlm_part image = vlm_image_file_part(options.image.c_str());
  const double first = ask(engine, image, "What is in this picture?")->first_token_s;
  const Result second = ask(engine, image, "Which colour stands out?");
  fmt::print("First token: {:.3f} s, then {:.3f} s ({:.1f}%) with {} of {} tokens cached\n", first,
             second->first_token_s, 100 * second->first_token_s / first, second->cached_count,
             second->prompt_count);
}

void watch_memory(const ModelOptions& options, int threads, Index count) {
  constexpr int kSide = 256;
  const Engine engine = load(options, threads);
  std::vector<std::uint8_t> pixels(Index{3} * kSide * kSide);
  std::minstd_rand random;
  Request overview_only;
  overview_only.max_slices = 1;
  fmt::print("{:>8}{:>12}{:>20}\n", "images", "cached MiB", "peak resident MiB");
  for (Index done = 1; done <= count; ++done) {
    std::ranges::generate(pixels, std::ref(random));
    ask(engine,
        vlm_image_pixels_part(pixels.data(), kSide, kSide, VLM_PIXELS_RGB, std::size_t{3} * kSide),
        "What is in this picture?", overview_only);
    if (done % ceil_div(count, 10) != 0) continue;
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print("{:8}{:12}{:20}\n", done, engine.cached_bytes() >> 20, usage.ru_maxrss >> 10);
  }
}

}  // namespace vlm::bench
