// The public header, from strict C99.

#include "vlm/checkpoint.h"

int bits_read_from_c(const char* model) {
  vlm_quantization_config* config = NULL;
  if (vlm_quantization_config_read(model, &config) != VLM_OK) return -1;
  const int bits = vlm_quantization_config_bits(config);
  vlm_quantization_config_free(config);
  return bits;
}
