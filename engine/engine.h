#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/answer.h"
#include "engine/cache.h"
#include "engine/caller.h"
#include "engine/gate.h"
#include "engine/prompt.h"
#include "engine/scheduler.h"
#include "engine/schema/schemas.h"
#include "engine/text/text_codec.h"
#include "kernels/compute.h"
#include "models/model.h"
#include "vlm/vlm.h"

namespace vlm::engine {

/// Refuses VLM_CACHE_DEFAULT too.
kernels::CacheFormat kernel_format(vlm_cache_format format);

struct Generation {
  std::vector<TokenId> prompt_ids;
  Clock::duration image_decode_time{};
  Answer answer;
};

struct RequestCounts {
  Index running = 0;
  Index waiting = 0;
};

/// A model at work. What a request needs before the tower and the decoder happens on its caller's
/// thread, so that it overlaps their work for other requests.
class Engine {
 public:
  static constexpr int kMostBatch = 256;

  Engine(models::Model model, const vlm_engine_options& options);

  /// Blocks. Any number of threads may call it at once.
  Generation generate(const vlm_request& request);

  const models::Model& model() const { return model_; }
  const kernels::Compute& compute() const { return compute_; }
  const SamplingOptions& default_sampling() const { return default_sampling_; }
  vlm_cache_format cache_format() const { return cache_format_; }
  Index context() const { return context_; }
  Cache& cache() { return cache_; }
  RequestCounts request_counts() const;
  /// With a control token's spelling. It lives as long as the engine.
  std::string_view token_bytes(TokenId id);

 private:
  void serve(const vlm_request& request, Caller& caller, Generation& generation);
  void log(vlm_log_level level, const std::string& message) const;
  Index fit_answer(Index prompt_tokens, Index max_tokens) const;
  SamplingOptions sampling(const vlm_request& request) const;
  std::vector<std::string> stop_strings(const vlm_request& request) const;
  Writer make_writer(const vlm_request& request, const Prompt& prompt, Index most_tokens);
  Order make_order(const vlm_request& request, const Prompt& prompt, const Caller& caller);
  Index cut_new_images(const Prompt& prompt, Order& order, Caller& caller, Clock::duration& time);

  vlm_log_callback on_log_;
  void* log_user_;
  models::Model model_;
  Index context_;
  text::TextCodec codec_;
  std::vector<TokenId> end_tokens_;
  Schemas schemas_;
  SamplingOptions default_sampling_;
  vlm_cache_format cache_format_;
  kernels::Compute compute_;
  Cache cache_;
  Gate pixel_gate_;  ///< Bounds how many requests hold decoded pixels, however many are queued.
  std::atomic<Index> calls_ = 0;  ///< Of generate(), now.
  std::mutex token_bytes_mutex_;
  std::unordered_map<TokenId, std::string> token_bytes_;  ///< Of those asked for so far.
  Scheduler scheduler_;
};

}  // namespace vlm::engine
