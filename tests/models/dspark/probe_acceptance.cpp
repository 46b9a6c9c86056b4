// probe-acceptance MODEL DRAFTER TOKENS PROMPT...: has one engine continue each raw prompt by so
// many tokens, in exact precision and checking whole blocks. Prints a line for each: how many
// tokens were cached, and how many were accepted drafts.

#include <iostream>
#include <span>
#include <string>

#include "vlm/vlm.hpp"

int main(int argc, char** argv) try {
  if (argc < 5) throw std::invalid_argument("too few arguments");
  vlm::EngineOptions options;
  options.model = argv[1];
  options.draft = argv[2];
  options.draft_tokens = 32;
  options.precision = VLM_PRECISION_EXACT;
  const vlm::Engine engine(options);
  for (const char* prompt : std::span(argv + 4, argv + argc)) {
    const vlm_part part = vlm::text_part(prompt);
    const vlm_message message = vlm_make_message("user", &part, 1);
    vlm::Request request;
    request.messages = &message;
    request.message_count = 1;
    request.raw = true;
    request.max_tokens = std::stoi(argv[3]);
    request.ignore_eos = true;
    const vlm::Result result = engine.generate(request);
    std::cout << result->cached_count << ' ' << result->accepted_count << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
