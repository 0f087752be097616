# Each folder is a library, and uses only those above it. Only kbench_cuda and what links it can include CUDA's
# headers.
kbench_library(api api)
target_include_directories(kbench_api PUBLIC include)
target_include_directories(kbench_api SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(kbench_api PUBLIC KBENCH_PREBUILT_API)
set_target_properties(kbench_api PROPERTIES UNITY_BUILD OFF)

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
set(embedded_files shapes/*.json src/include/kbench/*.h src/include/kbench/*.cuh src/include/kbench/detail/*
                   src/report/page/* kernels/*/starter.cu kernels/*/*.py kernels/examples/*)
list(JOIN embedded_files "," embedded_files)
add_custom_target(kbench_embed BYPRODUCTS ${embedded} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${embedded} -DVERSION=${PROJECT_VERSION}
          -DFILES=${embedded_files} -DAPI=$<TARGET_FILE:kbench_api> -P ${PROJECT_SOURCE_DIR}/scripts/cmake/embed.cmake)
add_library(kbench_embedded STATIC ${embedded})
target_include_directories(kbench_embedded PRIVATE .)
add_dependencies(kbench_embedded kbench_embed)

kbench_library(base base kbench_api kbench_embedded nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(kbench_base PUBLIC .)
target_link_libraries(kbench_base PRIVATE fmt::fmt-header-only)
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
target_compile_definitions(kbench_cuda PRIVATE KBENCH_CUPTI_LIBRARY="${KBENCH_CUPTI_LIBRARY}")
kbench_library(loaders loaders kbench_inputs Threads::Threads)
kbench_library(python python kbench_loaders)
kbench_library(report report kbench_results)
kbench_library(sweep sweep kbench_harness kbench_loaders)
kbench_library(nightly nightly kbench_report)
kbench_library(runner runner kbench_python kbench_sweep kbench_report kbench_host kbench_cuda)
kbench_library(cli cli kbench_runner kbench_nightly CLI11::CLI11)

# The Python package, which a build folder has in python/kbench.
set(package ${PROJECT_BINARY_DIR}/python/kbench)
add_library(kbench_binding SHARED python/binding/binding.cpp)
target_link_libraries(kbench_binding PRIVATE kbench_cli)
target_link_options(kbench_binding PRIVATE LINKER:--undefined=kbench_main LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/python/binding/exports.map)
set_target_properties(kbench_binding PROPERTIES OUTPUT_NAME kbench LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE package_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python/kbench
     python/kbench/*.py python/kbench/py.typed)
foreach(source IN LISTS package_sources)
  add_custom_command(OUTPUT ${package}/${source} DEPENDS python/kbench/${source} COMMENT ""
                     COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/python/kbench/${source} ${package}/${source})
endforeach()
list(TRANSFORM package_sources PREPEND ${package}/)
add_custom_target(kbench_package DEPENDS ${package_sources} kbench_binding)

# No time that kbench reports is spent in these, and optimising them doubles their compile.
foreach(library loaders sweep nightly runner cli binding)
  target_compile_options(kbench_${library} PRIVATE $<$<CONFIG:Release>:-Og>)
endforeach()
foreach(library inputs results python report)
  target_compile_options(kbench_${library} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

# The command stands alone, but in a wheel it shares the package's library.
add_executable(kbench cli/main.cpp)
add_dependencies(kbench kbench_package)
target_link_libraries(kbench PRIVATE $<IF:$<BOOL:${SKBUILD}>,kbench_binding,kbench_cli>)
set_target_properties(kbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
