#include "cli/answer_json.h"

#include <nlohmann/json.hpp>

#include "cli/finish_reason.h"

namespace vlm::cli {
namespace {

using Json = nlohmann::ordered_json;

Json logprobs_json(const Result& result) {
  Json steps = Json::array();
  for (std::size_t token = 0; token < result->token_count; ++token) {
    Json& likeliest = steps.emplace_back(Json::array());
    for (const vlm_logprob& entry : result.logprobs(token)) {
      likeliest.push_back({{"id", entry.id}, {"logprob", entry.logprob}});
    }
  }
  return steps;
}

}  // namespace

Json answer_json(const vlm_engine_info& info, const Result& result, double waited_s) {
  return {
      {"text", result.text()},
      {"reasoning", result.reasoning()},
      {"finish_reason", name_of(result->finish_reason)},
      {"prompt_ids", result.prompt_ids()},
      {"token_ids", result.token_ids()},
      {"logprobs", logprobs_json(result)},
      {"timings",
       {
           {"load_s", info.load_s},
           {"image_decode_s", result->image_decode_s},
           {"encode_s", result->encode_s},
           {"prefill_s", result->prefill_s},
           {"first_token_s", result->token_count > 0 ? waited_s + result->first_token_s : 0.0},
           {"decode_s", result->decode_s},
           {"drafted_tokens", result->drafted_count},
           {"accepted_tokens", result->accepted_count},
       }},
      {"isa", info.isa},
  };
}

}  // namespace vlm::cli
