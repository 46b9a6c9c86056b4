// The public header and the library, from strict C99.

#include "vlm/vlm.h"

int main(void) {
  vlm_engine_options options;
  vlm_engine_options_init(&options, sizeof options);
  options.model = "/no/such/model.gguf";
  vlm_engine* engine = NULL;
  const vlm_status status = vlm_engine_create(&options, &engine);
  return status == VLM_ERROR_IO && !engine && strstr(vlm_last_error(), options.model) ? 0 : 1;
}
