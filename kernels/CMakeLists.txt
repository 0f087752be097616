kbench_library(kernels * kbench_cuda)
target_include_directories(kbench_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
