# Each folder is a library, and uses only those above it. Only kbench_cuda and what links it can include CUDA's
# headers.
add_library(kbench_api INTERFACE)
target_include_directories(kbench_api INTERFACE include)

kbench_library(base base kbench_api nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(kbench_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
set(embedded_files shapes/*.json src/include/kbench/*.cuh src/include/kbench/*.h src/include/kbench/detail/* src/python/*.py src/python/kbench_bridge/*.py src/report/page/* kernels/*/starter.cu
                   kernels/*/*.py kernels/examples/*)
list(JOIN embedded_files "," embedded_files)
add_custom_target(kbench_embed BYPRODUCTS ${embedded} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${embedded} -DVERSION=${PROJECT_VERSION}
          -DFILES=${embedded_files} -P ${PROJECT_SOURCE_DIR}/scripts/cmake/embed.cmake)
target_sources(kbench_base PRIVATE ${embedded})
add_dependencies(kbench_base kbench_embed)

kbench_library(model model kbench_base)
kbench_library(results results kbench_model)
kbench_library(inputs inputs kbench_model)
kbench_library(harness harness kbench_inputs kbench_results)
kbench_library(host devices/host kbench_harness)
kbench_library(cuda devices/cuda kbench_harness kbench_kernels)
# CUPTI is opened at run time, so that kbench starts without it.
set(cupti_hints ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI)
find_path(KBENCH_CUPTI_INCLUDE cupti.h HINTS ${cupti_hints} PATH_SUFFIXES include REQUIRED)
find_library(KBENCH_CUPTI_LIBRARY NAMES cupti libcupti.so.${CUDAToolkit_VERSION_MAJOR} HINTS ${cupti_hints} PATH_SUFFIXES lib64 REQUIRED)
target_include_directories(kbench_cuda SYSTEM PRIVATE ${KBENCH_CUPTI_INCLUDE})
set_source_files_properties(devices/cuda/trace.cpp PROPERTIES
                            COMPILE_DEFINITIONS KBENCH_CUPTI_LIBRARY="${KBENCH_CUPTI_LIBRARY}")
kbench_library(loaders loaders kbench_inputs Threads::Threads)
kbench_library(python python kbench_loaders)
kbench_library(report report kbench_results)
kbench_library(sweep sweep kbench_harness kbench_loaders)
kbench_library(nightly nightly kbench_report)
kbench_library(cli cli kbench_python kbench_sweep kbench_nightly kbench_host kbench_cuda CLI11::CLI11)

add_executable(kbench cli/main.cpp)
target_link_libraries(kbench PRIVATE kbench_cli)
set_target_properties(kbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
