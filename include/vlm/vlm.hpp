/// Ownership, exceptions and closures over vlm.h, which documents the behaviour.

#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>

#include "vlm/vlm.h"

namespace vlm {
// Keeps these names apart from the library's own, in a program that links both.
inline namespace api {

class Exception : public std::runtime_error {
 public:
  Exception(vlm_status status, const char* message)
      : std::runtime_error(message), status_(status) {}
  vlm_status status() const { return status_; }

 private:
  vlm_status status_;
};

inline void check(vlm_status status) {
  if (status != VLM_OK) throw Exception(status, vlm_last_error());
}

template <class T, void (*Free)(T*)>
struct Deleter {
  void operator()(T* object) const noexcept { Free(object); }
};

template <class T, void (*Free)(T*)>
using Owned = std::unique_ptr<T, Deleter<T, Free>>;

using ModelFiles = Owned<vlm_model_files, vlm_model_files_free>;

inline ModelFiles locate_model(const char* model, const char* mmproj = nullptr) {
  vlm_model_files* files = nullptr;
  check(vlm_model_locate(model, mmproj, &files));
  return ModelFiles(files);
}

inline bool is_image(std::span<const std::byte> bytes) {
  return vlm_is_image(bytes.data(), bytes.size());
}

inline int image_page_count(std::span<const std::byte> bytes) {
  std::int32_t count = 0;
  check(vlm_image_page_count(bytes.data(), bytes.size(), &count));
  return count;
}

/// Parts and messages borrow what they are made from.
inline vlm_part text_part(std::string_view text) {
  return vlm_make_part(VLM_PART_TEXT, text.data(), text.size());
}

inline vlm_part image_part(std::span<const std::byte> bytes, int page = 0) {
  vlm_part part = vlm_image_bytes_part(bytes.data(), bytes.size());
  part.page = page;
  return part;
}

inline vlm_message message(const char* role, std::span<const vlm_part> parts,
                           std::string_view reasoning = {}) {
  vlm_message made = vlm_make_message(role, parts.data(), parts.size());
  made.reasoning = reasoning.data();
  made.reasoning_size = reasoning.size();
  return made;
}

struct EngineOptions : vlm_engine_options {
  EngineOptions() : vlm_engine_options() {
    vlm_engine_options_init(this, sizeof(vlm_engine_options));
  }
};

struct Request : vlm_request {
  Request() : vlm_request() { vlm_request_init(this, sizeof(vlm_request)); }
};

class Cancel {
 public:
  Cancel() {
    vlm_cancel* cancel = nullptr;
    check(vlm_cancel_create(&cancel));
    cancel_.reset(cancel);
  }

  void set() noexcept { vlm_cancel_set(get()); }
  void reset() noexcept { vlm_cancel_reset(get()); }
  vlm_cancel* get() const noexcept { return cancel_.get(); }

 private:
  Owned<vlm_cancel, vlm_cancel_free> cancel_;
};

class Result {
 public:
  explicit Result(vlm_result* result) : result_(result) {}

  std::string_view text() const { return {result_->text, result_->text_size}; }
  std::string_view reasoning() const { return {result_->reasoning, result_->reasoning_size}; }
  std::span<const std::int32_t> prompt_ids() const {
    return {result_->prompt_ids, result_->prompt_count};
  }
  std::span<const std::int32_t> token_ids() const {
    return {result_->token_ids, result_->token_count};
  }
  std::span<const vlm_logprob> logprobs(std::size_t token) const {
    return {result_->logprobs + token * result_->logprobs_per_token, result_->logprobs_per_token};
  }
  std::span<const float> token_logprobs() const {
    return {result_->token_logprobs, result_->token_count};
  }
  std::span<const vlm_tool_call> tool_calls() const {
    return {result_->tool_calls, result_->tool_call_count};
  }
  const vlm_result* operator->() const { return result_.get(); }

 private:
  Owned<vlm_result, vlm_result_free> result_;
};

/// Any may be empty. An exception from one cancels the request and leaves generate().
struct Callbacks {
  std::function<void(std::string_view text)> on_text;
  std::function<void(vlm_phase phase, std::int64_t done, std::int64_t total)> on_progress;
  std::function<void(std::string_view text)> on_reasoning;
  std::function<void(const vlm_token& token)> on_token;
  std::function<void(std::size_t prompt_count)> on_accepted;
};

struct RequestCounts {
  std::int32_t running = 0;
  std::int32_t waiting = 0;
};

class Engine {
 public:
  explicit Engine(const vlm_engine_options& options) {
    vlm_engine* engine = nullptr;
    check(vlm_engine_create(&options, &engine));
    engine_.reset(engine);
  }

  vlm_engine* get() const { return engine_.get(); }
  const vlm_engine_info& info() const { return *vlm_engine_get_info(get()); }

  std::uint64_t cached_bytes() const {
    std::uint64_t bytes = 0;
    check(vlm_engine_cached_bytes(get(), &bytes));
    return bytes;
  }
  void clear_caches() const { check(vlm_engine_clear_caches(get())); }

  RequestCounts request_counts() const {
    RequestCounts counts;
    check(vlm_engine_request_counts(get(), &counts.running, &counts.waiting));
    return counts;
  }

  std::string_view token_bytes(std::int32_t id) const {
    const char* bytes = nullptr;
    std::size_t size = 0;
    check(vlm_engine_token_bytes(get(), id, &bytes, &size));
    return {bytes, size};
  }

  Result generate(const vlm_request& request) const {
    vlm_result* result = nullptr;
    check(vlm_generate(get(), &request, &result));
    return Result(result);
  }

  /// Uses `callbacks` in place of the request's own.
  Result generate(vlm_request request, const Callbacks& callbacks) const {
    Relay relay{callbacks, nullptr};
    request.user = &relay;
    request.on_text = Relay::pass_text<&Callbacks::on_text>;
    request.on_reasoning = Relay::pass_text<&Callbacks::on_reasoning>;
    request.on_progress = [](vlm_phase phase, std::int64_t done, std::int64_t total, void* user) {
      auto& self = *static_cast<Relay*>(user);
      return self.call(self.callbacks.on_progress, phase, done, total);
    };
    request.on_token = [](const vlm_token* token, void* user) {
      auto& self = *static_cast<Relay*>(user);
      return self.call(self.callbacks.on_token, *token);
    };
    request.on_accepted = [](std::size_t prompt_count, void* user) {
      auto& self = *static_cast<Relay*>(user);
      return self.call(self.callbacks.on_accepted, prompt_count);
    };
    Result result = generate(request);
    if (relay.error) std::rethrow_exception(relay.error);
    return result;
  }

 private:
  /// Carries a callback's exception around the C library.
  struct Relay {
    const Callbacks& callbacks;
    std::exception_ptr error;

    template <class Callback, class... Args>
    bool call(const Callback& callback, Args... args) noexcept {
      try {
        if (callback && !error) callback(args...);
      } catch (...) {
        error = std::current_exception();
      }
      return !error;
    }

    template <auto kCallback>
    static bool pass_text(const char* text, std::size_t size, void* user) {
      auto& self = *static_cast<Relay*>(user);
      return self.call(self.callbacks.*kCallback, std::string_view(text, size));
    }
  };

  Owned<vlm_engine, vlm_engine_free> engine_;
};

}  // namespace api
}  // namespace vlm
