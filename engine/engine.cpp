#include "engine/engine.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "base/cancellation.h"
#include "engine/arguments.h"
#include "engine/counted.h"
#include "engine/positions.h"
#include "engine/row_modes.h"
#include "engine/text/tokenizer.h"
#include "loaders/tuning_profile.h"

namespace vlm::engine {
namespace {

std::vector<TokenId> find_end_tokens(const models::Model& model, const text::TextCodec& codec) {
  std::vector<TokenId> tokens(codec.end_tokens().begin(), codec.end_tokens().end());
  for (const std::string& spelling : model.defaults.end_tokens) {
    if (const auto token = codec.tokenizer().find(spelling)) tokens.push_back(*token);
  }
  return tokens;
}

SamplingOptions makers_sampling(const models::GenerationDefaults& makers) {
  const SamplingOptions greedy;
  return {.temperature = makers.temperature.value_or(greedy.temperature),
          .top_k = makers.top_k.value_or(greedy.top_k),
          .top_p = makers.top_p.value_or(greedy.top_p),
          .min_p = makers.min_p.value_or(greedy.min_p),
          .repeat_penalty = makers.repeat_penalty.value_or(greedy.repeat_penalty)};
}

kernels::Precision kernel_precision(vlm_precision precision) {
  check_range<int>("precision", precision, VLM_PRECISION_FAST, VLM_PRECISION_EXACT);
  return precision == VLM_PRECISION_EXACT ? kernels::Precision::Exact : kernels::Precision::Fast;
}

vlm_cache_format choose_cache_format(const vlm_engine_options& options) {
  if (options.cache_format != VLM_CACHE_DEFAULT) return options.cache_format;
  return options.precision == VLM_PRECISION_EXACT ? VLM_CACHE_F32 : VLM_CACHE_F16;
}

text::ChatCustoms chat_customs(const models::Model& model) {
  const models::GenerationDefaults& defaults = model.defaults;
  text::ContentLayout layout{model.image_marker};
  return {std::move(layout), defaults.chat_template, defaults.adds_bos, defaults.thinking};
}

SamplerExtras sampler_extras(const vlm_request& request) {
  SamplerExtras extras{.wants_logprob = request.logprobs || request.top_logprobs > 0};
  for (std::size_t i = 0; i < request.logit_bias_count; ++i) {
    const vlm_logit_bias& given = require(request.logit_bias, "logit_bias")[i];
    extras.biases.push_back({given.id, given.bias});
  }
  return extras;
}

std::optional<text::CallStream> make_call_stream(const vlm_request& request, const Prompt& prompt,
                                                 const text::Tokenizer& tokenizer) {
  if (prompt.tools.empty() || request.tool_choice == VLM_TOOL_CHOICE_NONE) return std::nullopt;
  // Ids differ between turns and conversations, yet a request that is repeated gets the same.
  const std::string_view bytes(reinterpret_cast<const char*>(prompt.ids.data()),
                               std::span(prompt.ids).size_bytes());
  const std::uint64_t hash = std::hash<std::string_view>()(bytes) ^ request.seed;
  return text::CallStream(tokenizer, *prompt.call_form, prompt.tools,
                          fmt::format("call_{:016x}_", hash));
}

}  // namespace

kernels::CacheFormat kernel_format(vlm_cache_format format) {
  switch (format) {
    case VLM_CACHE_F32: return kernels::CacheFormat::F32;
    case VLM_CACHE_F16: return kernels::CacheFormat::F16;
    case VLM_CACHE_INT8: return kernels::CacheFormat::Int8;
    case VLM_CACHE_INT8_HADAMARD: return kernels::CacheFormat::Int8Hadamard;
    default: fail(ErrorCode::InvalidArgument, "cache_format is not a vlm_cache_format");
  }
}

Engine::Engine(models::Model model, const vlm_engine_options& options)
    : on_log_(options.on_log),
      log_user_(options.user),
      model_(std::move(model)),
      context_(check_range("context", options.context, 0, INT32_MAX) > 0
                   ? options.context
                   : std::min<Index>(model_.context_length, INT32_MAX)),
      codec_(model_.checkpoint, chat_customs(model_), context_),
      end_tokens_(find_end_tokens(model_, codec_)),
      schemas_(codec_.tokenizer(), end_tokens_, model_.decoder.vocabulary()),
      default_sampling_(makers_sampling(model_.defaults)),
      cache_format_(choose_cache_format(options)),
      compute_(kernels::runnable_threads(
                   check_range("threads", options.threads, 0, kernels::Compute::kMostThreads)),
               kernel_precision(options.precision)),
      cache_(static_cast<Index>(std::min<std::uint64_t>(options.cache_bytes, PTRDIFF_MAX))),
      // The faster the tower, the more images must be on their way to keep it busy.
      pixel_gate_(std::clamp(compute_.threads() / 2, 2, 8)),
      scheduler_(model_, compute_, cache_, kernel_format(cache_format_),
                 check_range("max_batch", options.max_batch, 1, kMostBatch),
                 check_range("draft_tokens", options.draft_tokens, 0, Draft::kMostTokens)) {
  compute_.tuning() = loaders::load_tuning(compute_.isa());
  log(VLM_LOG_INFO,
      fmt::format("loaded {}: {} kernels, {} threads, a context of {} tokens",
                  model_.checkpoint.path().string(), compute_.isa(), compute_.threads(), context_));
  for (const std::string& warning : model_.checkpoint.warnings()) log(VLM_LOG_WARNING, warning);
  if (context_ > model_.context_length) {
    log(VLM_LOG_WARNING,
        fmt::format("the model was made for {} tokens, and answers worse past them",
                    model_.context_length));
  }
}

Generation Engine::generate(const vlm_request& request) {
  const Counted call(calls_);
  Caller caller(request);
  const auto is_cancelled = [&] { return caller.cancelled(); };
  const FunctionRef<bool()> cancelled(is_cancelled);
  const CancellationScope scope(cancelled);
  Generation generation;
  try {
    serve(request, caller, generation);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Cancelled) throw;
  }
  return generation;
}

void Engine::serve(const vlm_request& request, Caller& caller, Generation& generation) {
  const Prompt prompt = make_prompt(request, model_, codec_);
  generation.prompt_ids = prompt.ids;
  Order order = make_order(request, prompt, caller);
  std::optional<Counted> tower_user;
  if (!prompt.images.empty()) tower_user.emplace(scheduler_.tower_users());
  const Index decoded = cut_new_images(prompt, order, caller, generation.image_decode_time);
  if (caller.cancelled()) return;

  const std::shared_ptr<Channel> channel = order.channel;
  scheduler_.submit(std::move(order));
  if (decoded > 0) caller.progress(VLM_PHASE_IMAGE_DECODE, decoded, decoded);
  caller.accepted(prompt.ids.size());
  generation.answer = channel->receive(caller);
}

RequestCounts Engine::request_counts() const {
  const Index calls = calls_;
  // A job stays in the batch for a moment after its caller has left.
  const Index running = std::min(scheduler_.running(), calls);
  return {running, calls - running};
}

std::string_view Engine::token_bytes(TokenId id) {
  check_range<Index>("a token's id", id, 0, model_.decoder.vocabulary() - 1);
  std::string bytes;
  codec_.tokenizer().append_written(id, bytes);
  const std::scoped_lock lock(token_bytes_mutex_);
  return token_bytes_.try_emplace(id, std::move(bytes)).first->second;
}

void Engine::log(vlm_log_level level, const std::string& message) const {
  if (on_log_ != nullptr) on_log_(level, message.c_str(), log_user_);
}

/// The most tokens that the answer may have.
Index Engine::fit_answer(Index prompt_tokens, Index max_tokens) const {
  check_range("max_tokens", max_tokens, 0, INT32_MAX);
  const Index room = context_ - prompt_tokens;
  if (room < 1) {
    fail(ErrorCode::LimitExceeded,
         "the prompt has {} tokens, and the context holds {} with the answer: shorten the prompt, "
         "use fewer images or slices, or enlarge the context",
         prompt_tokens, context_);
  }
  return max_tokens == 0 ? room : std::min(max_tokens, room);
}

SamplingOptions Engine::sampling(const vlm_request& request) const {
  SamplingOptions options = default_sampling_;
  const auto take = [](auto& option, auto given) {
    if (given != VLM_MODEL_DEFAULT) option = given;
  };
  take(options.temperature, request.temperature);
  take(options.top_k, request.top_k);
  take(options.top_p, request.top_p);
  take(options.min_p, request.min_p);
  take(options.repeat_penalty, request.repeat_penalty);
  options.presence_penalty = request.presence_penalty;
  options.frequency_penalty = request.frequency_penalty;
  const bool narrows =
      request.top_k > 0 || (request.top_p >= 0 && request.top_p < 1) || request.min_p > 0;
  if (narrows && options.greedy() && request.temperature == VLM_MODEL_DEFAULT) {
    log(VLM_LOG_WARNING,
        "this model is greedy by default: top-k, top-p and min-p need a temperature");
  }
  return options;
}

std::vector<std::string> Engine::stop_strings(const vlm_request& request) const {
  // The model's own stand in for end tokens.
  std::vector<std::string> strings;
  if (!request.ignore_eos && request.json_schema == nullptr) strings = model_.defaults.stop_strings;
  for (std::size_t i = 0; i < request.stop_count; ++i) {
    strings.emplace_back(require(require(request.stop, "stop")[i], "a stop string"));
  }
  return strings;
}

Writer Engine::make_writer(const vlm_request& request, const Prompt& prompt, Index most_tokens) {
  const text::Tokenizer& tokenizer = codec_.tokenizer();
  Sampler sampler(sampling(request), request.seed, request.top_logprobs,
                  model_.decoder.vocabulary(), sampler_extras(request));
  Steering steering(make_demands(request, prompt, tokenizer, schemas_), end_tokens_);
  text::ReplyStream reply(tokenizer, prompt.ids, stop_strings(request),
                          check_range("reasoning_budget", request.reasoning_budget, 0, INT32_MAX),
                          make_call_stream(request, prompt, tokenizer));
  if (prompt.ends_in_text) reply.keep_first_space();
  const Writer::Limits limits{request.ignore_eos ? std::span<const TokenId>() : end_tokens_,
                              most_tokens, request.single_tool_call};
  return {std::move(sampler), std::move(steering), std::move(reply), limits};
}

/// Whatever can refuse the request from its description does so here, before any real work.
Order Engine::make_order(const vlm_request& request, const Prompt& prompt, const Caller& caller) {
  const Index most_tokens = fit_answer(std::ssize(prompt.ids), request.max_tokens);
  std::vector<Index> image_ends;
  for (const PromptImage& image : prompt.images) image_ends.push_back(image.rows.back() + 1);
  const PromptOutline outline{prompt.ids, image_ends, prompt.answer_header, end_tokens_};
  const bool is_recurrent = model_.decoder.is_recurrent();

  // Not in the braces below: if a later member throws, GCC 12 destroys a nested aggregate twice.
  Transcript transcript{prompt.ids, choose_row_modes(outline, is_recurrent)};
  Order order{
      .transcript = std::move(transcript),
      .positions = place_rows(prompt, codec_.tokenizer()),
      .writer = make_writer(request, prompt, most_tokens),
      .channel = std::make_shared<Channel>(most_tokens, caller.has_callbacks()),
  };
  if (is_recurrent && cache_.is_on()) order.snapshots = choose_snapshots(outline);
  for (const PromptImage& image : prompt.images) {
    const ImageKey key = image.source.key(prompt.image_options);
    order.transcript.images.push_back({key, image.first_row()});
    order.images.push_back({key, image.plan, image.rows, cache_.find_image(key), {}});
  }
  return order;
}

/// Gives views to the images that the cache lacked, and returns their number. The caller hears of
/// the start before the gate and of the end after the order has gone, so it holds nobody up.
Index Engine::cut_new_images(const Prompt& prompt, Order& order, Caller& caller,
                             Clock::duration& time) {
  const Index total = std::ranges::count(order.images, nullptr, &JobImage::embeddings);
  if (total == 0) return 0;
  scheduler_.expect_images();
  caller.progress(VLM_PHASE_IMAGE_DECODE, 0, total);
  order.pixel_permit = pixel_gate_.enter([&] { return caller.cancelled(); });

  Index done = 0;
  for (std::size_t i = 0; i < order.images.size() && !caller.cancelled(); ++i) {
    JobImage& image = order.images[i];
    if (image.embeddings) continue;
    const Clock::time_point start = Clock::now();
    image.views = model_.vision->cut(prompt.images[i].source.decode(), image.plan);
    time += Clock::now() - start;
    if (++done < total) caller.progress(VLM_PHASE_IMAGE_DECODE, done, total);
  }
  return done;
}

}  // namespace vlm::engine
