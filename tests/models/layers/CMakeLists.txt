vlm_add_isa_test(layers
  SOURCES patch_mergers_test.cpp small_model.cpp whole_model_test.cpp
  USES vlm_layers vlm_test_kernel_support)

vlm_add_isa_test(mixers
  SOURCES delta_rule_test.cpp hyper_connection_test.cpp latent_attention_test.cpp rig.cpp
          self_attention_test.cpp
  USES vlm_layers vlm_test_kernel_support)

add_subdirectory(experts)
