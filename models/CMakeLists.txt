add_subdirectory(layers)

vlm_add_module(models
  SOURCES
    generation_defaults.cpp model.cpp projector.cpp registry.cpp
    common/binder.cpp common/dense_decoder.cpp common/rope.cpp common/settings.cpp
    common/siglip.cpp common/views.cpp
    llama/llama.cpp
    minicpm_v/minicpm_v.cpp minicpm_v/slicing.cpp
    qwen2/qwen2.cpp
    qwen3/qwen3.cpp
    smolvlm/smolvlm.cpp smolvlm/tiling.cpp
  USES vlm_base vlm_image vlm_layers vlm_loaders)
