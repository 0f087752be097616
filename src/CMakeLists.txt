# Only kbench_cuda and what links it can include CUDA's headers.
kbench_library(core core nlohmann_json::nlohmann_json)
target_include_directories(kbench_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
add_custom_target(kbench_embed BYPRODUCTS ${embedded} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${embedded} -DVERSION=${PROJECT_VERSION}
          -DFILES=shapes/*.json,src/plugin/include/kbench/*,src/plugin/starters/*,src/report/page/*
          -P ${PROJECT_SOURCE_DIR}/scripts/cmake/embed.cmake)
target_sources(kbench_core PRIVATE ${embedded})
add_dependencies(kbench_core kbench_embed)

kbench_library(shapes shapes kbench_core)
kbench_library(tensors tensors kbench_core)
kbench_library(harness harness kbench_tensors)
kbench_library(plugin plugin kbench_shapes Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(kbench_plugin PUBLIC plugin/include)
kbench_library(report report kbench_core)
kbench_library(sweep sweep kbench_harness kbench_report)
kbench_library(cuda cuda kbench_harness CUDA::cudart_static CUDA::cublasLt ${CMAKE_DL_LIBS})
# CUPTI is opened at run time, so that kbench starts without it.
set(cupti_hints ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI)
find_path(KBENCH_CUPTI_INCLUDE cupti.h HINTS ${cupti_hints} PATH_SUFFIXES include REQUIRED)
find_library(KBENCH_CUPTI_LIBRARY NAMES cupti libcupti.so.13 HINTS ${cupti_hints} PATH_SUFFIXES lib64 REQUIRED)
target_include_directories(kbench_cuda SYSTEM PRIVATE ${KBENCH_CUPTI_INCLUDE})
set_source_files_properties(cuda/trace.cpp PROPERTIES COMPILE_DEFINITIONS KBENCH_CUPTI_LIBRARY="${KBENCH_CUPTI_LIBRARY}")
kbench_library(cli cli kbench_plugin kbench_sweep kbench_kernels CLI11::CLI11)

add_executable(kbench cli/main.cpp)
target_link_libraries(kbench PRIVATE kbench_cli)
set_target_properties(kbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
