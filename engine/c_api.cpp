#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/process.h"
#include "engine/arguments.h"
#include "engine/engine.h"
#include "engine/guarded.h"
#include "loaders/image/decode.h"
#include "loaders/store/location.h"
#include "vlm/vlm.h"

namespace vlm::engine {
namespace {

constexpr int kDefaultMaxBatch = 8;
constexpr std::uint64_t kDefaultCacheBytes = std::uint64_t{1} << 30;
constexpr int kDefaultMaxTokens = 2048;

static_assert(VLM_IMAGE_SIGNATURE_SIZE >= loaders::kImageSignatureBytes);

std::span<const std::byte> as_bytes(const void* bytes, std::size_t size) {
  return {static_cast<const std::byte*>(bytes), bytes == nullptr ? 0 : size};
}

models::Model load_model(const vlm_engine_options& options) {
  models::LoadOptions load;
  if (options.mmproj != nullptr) load.projector = options.mmproj;
  if (check_range("vision_blocks", options.vision_blocks, 0, INT32_MAX) > 0) {
    load.vision_blocks = options.vision_blocks;
  }
  load.draft = options.draft != nullptr ? options.draft : "auto";
  return models::load_model(require(options.model, "model"), load);
}

// Each of these owns what the public struct that it extends points to, and so must not move.

struct OwnedFiles : vlm_model_files {
  explicit OwnedFiles(loaders::ModelLocation found)
      : vlm_model_files(), location(std::move(found)) {
    model = location.model.c_str();
    mmproj = location.projector.c_str();
  }
  const loaders::ModelLocation location;
};

struct OwnedResult : vlm_result {
  OwnedResult(Generation finished, const vlm_request& request, Clock::time_point start)
      : vlm_result(), generation(std::move(finished)) {
    const Answer& answer = generation.answer;
    text = answer.text.c_str();
    text_size = answer.text.size();
    reasoning = answer.reasoning.c_str();
    reasoning_size = answer.reasoning.size();
    finish_reason = answer.finish_reason;
    prompt_ids = generation.prompt_ids.data();
    prompt_count = generation.prompt_ids.size();
    cached_count = answer.prompt.cached_rows;
    token_ids = answer.tokens.data();
    token_count = answer.tokens.size();
    logprobs = answer.logprobs.data();
    token_logprobs = answer.token_logprobs.data();
    reasoning_count = answer.reasoning_tokens;
    for (const text::ToolCall& call : answer.calls) {
      calls.push_back(
          {sizeof(vlm_tool_call), call.id.c_str(), call.name.c_str(), call.arguments.c_str()});
    }
    tool_calls = calls.data();
    tool_call_count = calls.size();
    logprobs_per_token = request.top_logprobs;
    drafted_count = answer.drafted;
    accepted_count = answer.accepted;
    image_decode_s = seconds(generation.image_decode_time);
    encode_s = seconds(answer.prompt.encode_time);
    prefill_s = seconds(answer.prompt.prefill_time);
    first_token_s = answer.tokens.empty() ? 0 : seconds(answer.first_token_at - start);
    decode_s = seconds(answer.last_token_at - answer.first_token_at);
  }
  const Generation generation;
  std::vector<vlm_tool_call> calls;
};

}  // namespace
}  // namespace vlm::engine

using namespace vlm;
using namespace vlm::engine;

struct vlm_engine {
  vlm_engine(const vlm_engine_options& options, Clock::time_point start)
      : engine(load_model(options), options), isa(engine.compute().isa()) {
    const models::Model& model = engine.model();
    const SamplingOptions& sampling = engine.default_sampling();
    info = {.files = {model.checkpoint.path().c_str(),
                      model.projector ? model.projector->path().c_str() : ""},
            .isa = isa.c_str(),
            .has_vision = model.vision != nullptr,
            .why_no_vision = model.why_no_vision.c_str(),
            .threads = engine.compute().threads(),
            .context = static_cast<std::int32_t>(engine.context()),
            .max_batch = options.max_batch,
            .vocabulary = static_cast<std::int32_t>(model.decoder.vocabulary()),
            .cache_format = engine.cache_format(),
            .load_s = seconds(Clock::now() - start),
            .temperature = sampling.temperature,
            .top_k = static_cast<std::int32_t>(sampling.top_k),
            .top_p = sampling.top_p,
            .min_p = sampling.min_p,
            .repeat_penalty = sampling.repeat_penalty,
            .drafter = model.drafter ? model.drafter->name().data() : "off"};
  }

  Engine engine;
  std::string isa;
  vlm_engine_info info{};
  OwningProcess process;
};

namespace {

Engine& usable(vlm_engine* handle) {
  if (!require(handle, "engine")->process.is_current()) {
    fail(ErrorCode::InvalidArgument,
         "this engine was created before fork(): create another in the child process");
  }
  return handle->engine;
}

}  // namespace

const char* vlm_last_error() { return last_error(); }

const char* vlm_version() { return VLM_VERSION; }

vlm_status vlm_model_locate(const char* model, const char* mmproj, vlm_model_files** files) {
  return create(files, [&] {
    loaders::ModelLocation location = loaders::locate_model(require(model, "model"));
    if (mmproj != nullptr) location.projector = mmproj;
    return std::make_unique<OwnedFiles>(std::move(location));
  });
}

void vlm_model_files_free(vlm_model_files* files) { delete static_cast<OwnedFiles*>(files); }

bool vlm_is_image(const void* bytes, size_t size) {
  return loaders::identify_image(as_bytes(bytes, size)).has_value();
}

vlm_status vlm_image_page_count(const void* bytes, size_t size, int32_t* count) {
  return guarded(
      [&] { *require(count, "count") = loaders::probe_image(as_bytes(bytes, size)).pages; });
}

void vlm_engine_options_init(vlm_engine_options* options, size_t size) {
  write_struct(options, size, {.max_batch = kDefaultMaxBatch, .cache_bytes = kDefaultCacheBytes});
}

vlm_status vlm_engine_create(const vlm_engine_options* options, vlm_engine** engine) {
  return create(engine, [&] {
    return std::make_unique<vlm_engine>(read_struct(options, "options"), Clock::now());
  });
}

void vlm_engine_free(vlm_engine* engine) {
  // After fork() the engine's thread cannot be joined, and may have left a lock held.
  if (engine != nullptr && engine->process.is_current()) delete engine;
}

const vlm_engine_info* vlm_engine_get_info(const vlm_engine* engine) {
  return engine == nullptr ? nullptr : &engine->info;
}

vlm_status vlm_engine_cached_bytes(vlm_engine* engine, uint64_t* bytes) {
  return guarded([&] { *require(bytes, "bytes") = usable(engine).cache().bytes(); });
}

vlm_status vlm_engine_clear_caches(vlm_engine* engine) {
  return guarded([&] { usable(engine).cache().clear(); });
}

vlm_status vlm_engine_request_counts(vlm_engine* engine, int32_t* running, int32_t* waiting) {
  return guarded([&] {
    const RequestCounts counts = usable(engine).request_counts();
    *require(running, "running") = static_cast<int32_t>(counts.running);
    *require(waiting, "waiting") = static_cast<int32_t>(counts.waiting);
  });
}

vlm_status vlm_engine_token_bytes(vlm_engine* engine, int32_t id, const char** bytes,
                                  size_t* size) {
  return guarded([&] {
    const std::string_view found = usable(engine).token_bytes(id);
    *require(bytes, "bytes") = found.data();
    *require(size, "size") = found.size();
  });
}

vlm_status vlm_cancel_create(vlm_cancel** cancel) {
  return create(cancel, [] { return std::make_unique<vlm_cancel>(); });
}

void vlm_cancel_free(vlm_cancel* cancel) { delete cancel; }

void vlm_cancel_set(vlm_cancel* cancel) {
  if (cancel != nullptr) cancel->is_set = true;
}

void vlm_cancel_reset(vlm_cancel* cancel) {
  if (cancel != nullptr) cancel->is_set = false;
}

void vlm_request_init(vlm_request* request, size_t size) {
  write_struct(request, size,
               {.max_tokens = kDefaultMaxTokens,
                .temperature = VLM_MODEL_DEFAULT,
                .top_k = VLM_MODEL_DEFAULT,
                .top_p = VLM_MODEL_DEFAULT,
                .min_p = VLM_MODEL_DEFAULT,
                .repeat_penalty = VLM_MODEL_DEFAULT});
}

vlm_status vlm_generate(vlm_engine* engine, const vlm_request* request, vlm_result** result) {
  return create(result, [&] {
    const Clock::time_point start = Clock::now();
    const vlm_request checked = read_struct(request, "request");
    return std::make_unique<OwnedResult>(usable(engine).generate(checked), checked, start);
  });
}

void vlm_result_free(vlm_result* result) { delete static_cast<OwnedResult*>(result); }
