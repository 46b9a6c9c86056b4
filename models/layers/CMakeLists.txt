vlm_add_module(layers
  SOURCES
    common.cpp decoder.cpp pixel_shuffle.cpp resampler.cpp rope.cpp self_attention.cpp sequence.cpp
    siglip_tower.cpp swiglu.cpp
  USES vlm_kernels)
