vlm_add_test(speculation
  SOURCES lookup_test.cpp policy_test.cpp random_layers.cpp verify_test.cpp
  USES vlm vlm_engine vlm_tiny_model)
