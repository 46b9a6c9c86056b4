set(skip_status 77)
vlm_add_module(test_kernel_support SOURCES support.cpp USES vlm_kernels Eigen3::Eigen)
target_compile_definitions(vlm_test_kernel_support PRIVATE VLM_SKIP_STATUS=${skip_status})

vlm_add_test(compute SOURCES compute_test.cpp USES vlm_kernels OpenMP::OpenMP_CXX)

vlm_add_test_program(kernels
  SOURCES attention_test.cpp elementwise_test.cpp image/resample_test.cpp matmul_test.cpp
  USES vlm_test_kernel_support)
get_property(isas GLOBAL PROPERTY VLM_ISAS)
foreach(isa IN LISTS isas)
  add_test(NAME kernels-${isa} COMMAND test-kernels)
  set_tests_properties(kernels-${isa} PROPERTIES
    ENVIRONMENT VLM_ISA=${isa} SKIP_RETURN_CODE ${skip_status})
endforeach()
