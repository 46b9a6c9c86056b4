vlm_add_isa_test(experts
  SOURCES mixture_test.cpp random_mixture.cpp store_test.cpp
  USES vlm_layers vlm_test_kernel_support)
