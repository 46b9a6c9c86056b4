#include "engine/guarded.h"

#include <array>
#include <exception>
#include <filesystem>
#include <new>
#include <string_view>

namespace vlm::engine {
namespace {

// A fixed buffer, since reporting that memory ran out must not need any.
thread_local std::array<char, 2048> message_buffer{};

vlm_status report(vlm_status status, std::string_view message) noexcept {
  message_buffer[message.copy(message_buffer.data(), message_buffer.size() - 1)] = '\0';
  return status;
}

vlm_status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument: return VLM_ERROR_INVALID_ARGUMENT;
    case ErrorCode::Io: return VLM_ERROR_IO;
    case ErrorCode::BadModel: return VLM_ERROR_BAD_MODEL;
    case ErrorCode::BadImage: return VLM_ERROR_BAD_IMAGE;
    case ErrorCode::Unsupported: return VLM_ERROR_UNSUPPORTED;
    case ErrorCode::LimitExceeded: return VLM_ERROR_LIMIT_EXCEEDED;
    case ErrorCode::Numerical: return VLM_ERROR_NUMERICAL;
    case ErrorCode::Cancelled: break;  // A cancelled request succeeds.
  }
  return VLM_ERROR_INTERNAL;
}

}  // namespace

vlm_status guarded(FunctionRef<void()> work) noexcept {
  try {
    work();
    return VLM_OK;
  } catch (const Error& error) {
    return report(status_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(VLM_ERROR_OUT_OF_MEMORY,
                  "out of memory: close other programs, or use a smaller model, image or prompt");
  } catch (const std::filesystem::filesystem_error& error) {
    return report(VLM_ERROR_IO, error.what());
  } catch (const std::exception& error) {
    return report(VLM_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(VLM_ERROR_INTERNAL, "a callback threw an exception");
  }
}

const char* last_error() noexcept { return message_buffer.data(); }

}  // namespace vlm::engine
