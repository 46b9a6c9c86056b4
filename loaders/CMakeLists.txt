add_subdirectory(image)

vlm_add_module(loaders
  SOURCES
    checkpoint.cpp damage.cpp folder.cpp json.cpp json_cursor.cpp metadata.cpp tensor.cpp
    tuning_profile.cpp
    gguf/reader.cpp gguf/split.cpp gguf/types.cpp
    quantized/assemble.cpp quantized/awq.cpp quantized/bitsandbytes.cpp
    quantized/compressed_tensors.cpp quantized/config.cpp quantized/gptq.cpp quantized/mlx.cpp
    quantized/module.cpp quantized/parts.cpp quantized/scaled.cpp quantized/skip_list.cpp
    safetensors/plain.cpp safetensors/reader.cpp safetensors/shards.cpp
    store/gguf_choice.cpp store/hub_cache.cpp store/hub_files.cpp store/location.cpp
    store/ollama.cpp
  USES vlm_base
  PRIVATE_USES vlm_kernels nlohmann_json::nlohmann_json PkgConfig::vlm_pcre2)
