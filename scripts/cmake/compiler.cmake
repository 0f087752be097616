set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(CMAKE_CUDA_STANDARD_DEFAULT "")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${KBENCH_WERROR})

# CMake 3.25.1 cannot ask nvcc for C++20 itself.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda;--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra>")

# Named by hand, since CMake 3.25 does not know sm_90a. The last one also gets PTX, for later cards.
set(KBENCH_ARCHITECTURES 80 86 89 90 100 120 CACHE STRING "The cards that portable kernels get machine code for")
set(CMAKE_CUDA_ARCHITECTURES OFF)
list(TRANSFORM KBENCH_ARCHITECTURES REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0" OUTPUT_VARIABLE KBENCH_PORTABLE_GENCODE)
list(GET KBENCH_ARCHITECTURES -1 newest)
list(APPEND KBENCH_PORTABLE_GENCODE -gencode=arch=compute_${newest},code=compute_${newest})
set(KBENCH_HOPPER_GENCODE -gencode=arch=compute_90a,code=sm_90a)

# Sets the GPU targets of CUDA sources: sm_90a for *.sm90.cu, and KBENCH_ARCHITECTURES for the rest.
function(kbench_set_gencode)
  foreach(source IN LISTS ARGN)
    if(source MATCHES "\\.sm90\\.cu$")
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${KBENCH_HOPPER_GENCODE}")
    elseif(source MATCHES "\\.cu$")
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${KBENCH_PORTABLE_GENCODE}")
    endif()
  endforeach()
endfunction()

# A static library kbench_<name> of the sources in `folder`, but for any main.cpp, starter or example, linked to the rest.
function(kbench_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.cu)
  list(FILTER sources EXCLUDE REGEX "/(main\\.cpp|starter\\.cu|examples/[^/]*)$")
  kbench_set_gencode(${sources})
  add_library(kbench_${name} STATIC ${sources})
  target_link_libraries(kbench_${name} PUBLIC ${ARGN})
endfunction()
