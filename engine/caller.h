#pragma once

#include <atomic>
#include <string>

#include "base/integers.h"
#include "engine/text/reply_stream.h"
#include "vlm/vlm.h"

struct vlm_cancel {
  static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler may set it");
  std::atomic<bool> is_set = false;
};

namespace vlm::engine {

/// A request's callbacks and its cancellation, on the thread that made it. Once it is cancelled,
/// nothing more is called.
class Caller {
 public:
  explicit Caller(const vlm_request& request) : request_(request) {}

  /// Any thread may ask.
  bool cancelled() {
    if (request_.cancel != nullptr && request_.cancel->is_set) cancelled_ = true;
    return cancelled_;
  }

  bool has_flag() const { return request_.cancel != nullptr; }
  bool has_callbacks() const {
    return request_.on_text != nullptr || request_.on_reasoning != nullptr ||
           request_.on_progress != nullptr || request_.on_token != nullptr;
  }

  void progress(vlm_phase phase, Index done, Index total) {
    if (!cancelled()) call(request_.on_progress, phase, done, total);
  }

  void accepted(std::size_t prompt_count) {
    if (!cancelled()) call(request_.on_accepted, prompt_count);
  }

  /// Call it only while the request is not cancelled.
  void token(const vlm_token& token, const text::ReplyStream::Piece& piece) {
    call(request_.on_token, &token);
    send(request_.on_reasoning, piece.reasoning);
    send(request_.on_text, piece.answer);
  }

 private:
  template <class Callback, class... Args>
  void call(Callback callback, Args... args) {
    if (callback != nullptr && !cancelled_ && !callback(args..., request_.user)) cancelled_ = true;
  }

  void send(vlm_text_callback callback, const std::string& text) {
    if (!text.empty()) call(callback, text.c_str(), text.size());
  }

  const vlm_request& request_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace vlm::engine
