// probe-questions MODEL IMAGE QUESTION...: asks one engine each question about the image, in exact
// precision, and prints a line of JSON for each answer.

#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "vlm/vlm.hpp"

namespace {

nlohmann::json ask(const vlm::Engine& engine, const char* image, const char* question) {
  const std::array parts{vlm_image_file_part(image), vlm::text_part(question)};
  const vlm_message message = vlm::message("user", parts);
  vlm::Request request;
  request.messages = &message;
  request.message_count = 1;
  request.max_tokens = 4;
  request.temperature = 0;
  request.top_logprobs = 20;
  const vlm::Result result = engine.generate(request);

  nlohmann::json answer{{"prompt_ids", result.prompt_ids()},
                        {"token_ids", result.token_ids()},
                        {"cached_count", result->cached_count},
                        {"encode_s", result->encode_s}};
  for (std::size_t token = 0; token < result.token_ids().size(); ++token) {
    for (const auto& [id, logprob] : result.logprobs(token)) {
      answer["logprobs"][token].push_back({{"id", id}, {"logprob", logprob}});
    }
  }
  return answer;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("usage: probe-questions MODEL IMAGE QUESTION...");
  vlm::EngineOptions options;
  options.model = argv[1];
  options.precision = VLM_PRECISION_EXACT;
  const vlm::Engine engine(options);
  for (int index = 3; index < argc; ++index) std::cout << ask(engine, argv[2], argv[index]) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
