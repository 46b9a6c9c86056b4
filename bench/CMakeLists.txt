# Eigen picks its instructions when it is compiled, so a fair baseline is built for this CPU. A
# shared library keeps that code from being linked into anything else.
add_library(vlm_eigen_baseline SHARED eigen_baseline.cpp)
target_include_directories(vlm_eigen_baseline PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(vlm_eigen_baseline PRIVATE Eigen3::Eigen)
target_compile_options(vlm_eigen_baseline PRIVATE -march=native -ffp-contract=fast -w)

add_executable(vlm-bench
  compare.cpp kernel_workloads.cpp limits.cpp main.cpp mixer_workloads.cpp
  model_workloads.cpp profile.cpp requests.cpp
  suite.cpp tune.cpp workload.cpp)
target_link_libraries(vlm-bench PRIVATE
  vlm vlm_models vlm_eigen_baseline benchmark::benchmark CLI11::CLI11 Eigen3::Eigen
  nlohmann_json::nlohmann_json)
