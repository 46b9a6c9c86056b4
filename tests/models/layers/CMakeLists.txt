vlm_add_isa_test(layers
  SOURCES small_model.cpp whole_model_test.cpp
  USES vlm_layers vlm_test_kernel_support)
