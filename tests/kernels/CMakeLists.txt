vlm_add_module(test_kernel_support SOURCES support.cpp USES vlm_kernels Eigen3::Eigen)
target_compile_definitions(vlm_test_kernel_support PRIVATE VLM_SKIP_STATUS=${skip_status})

vlm_add_test(compute SOURCES compute_test.cpp USES vlm_kernels OpenMP::OpenMP_CXX)

vlm_add_isa_test(kernels
  SOURCES attention_test.cpp elementwise_test.cpp image/resample_test.cpp latents_test.cpp
          matmul_test.cpp products_test.cpp
  USES vlm_test_kernel_support)

get_property(isas GLOBAL PROPERTY VLM_ISAS)
foreach(isa IN LISTS isas)
  string(REPLACE "-" "_" id ${isa})
  add_test(NAME isolation-${isa}
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DID=${id} "-DOBJECTS=$<TARGET_OBJECTS:vlm_isa_${id}>"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_isolation.cmake)
endforeach()
