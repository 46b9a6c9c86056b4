#pragma once

#include "vlm/vlm.h"

namespace vlm::cli {

inline const char* name_of(vlm_finish_reason reason) {
  switch (reason) {
    case VLM_FINISH_STOP: return "stop";
    case VLM_FINISH_LENGTH: return "length";
    case VLM_FINISH_TOOL_CALLS: return "tool_calls";
    case VLM_FINISH_CANCELLED: break;
  }
  return "cancelled";
}

}  // namespace vlm::cli
