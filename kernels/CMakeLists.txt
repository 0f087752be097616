# The built-in families see only the public API. Starters and examples are embedded, not built.
kbench_library(kernels * kbench_api CUDA::cudart_static ${CMAKE_DL_LIBS})
target_include_directories(kbench_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
