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

  bool cancelled() {
    cancelled_ = cancelled_ || (request_.cancel != nullptr && request_.cancel->is_set);
    return cancelled_;
  }

  bool has_flag() const { return request_.cancel != nullptr; }
  bool has_callbacks() const {
    return request_.on_text != nullptr || request_.on_reasoning != nullptr ||
           request_.on_progress != nullptr;
  }

  void progress(vlm_phase phase, Index done, Index total) {
    if (request_.on_progress == nullptr || cancelled()) return;
    cancelled_ = !request_.on_progress(phase, done, total, request_.user);
  }

  /// Call it only while the request is not cancelled.
  void text(const text::ReplyStream::Piece& piece) {
    send(request_.on_reasoning, piece.reasoning);
    send(request_.on_text, piece.answer);
  }

 private:
  void send(vlm_text_callback callback, const std::string& text) {
    if (callback == nullptr || text.empty() || cancelled_) return;
    cancelled_ = !callback(text.c_str(), text.size(), request_.user);
  }

  const vlm_request& request_;
  bool cancelled_ = false;
};

}  // namespace vlm::engine
