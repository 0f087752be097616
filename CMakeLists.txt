cmake_minimum_required(VERSION 3.25)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
endif()
include(scripts/cmake/find_nvcc.cmake)
project(kbench VERSION 0.1.0 LANGUAGES CXX CUDA)

option(KBENCH_TESTS "Build the tests" ON)
option(KBENCH_WERROR "Treat warnings as errors" OFF)

include(scripts/cmake/compiler.cmake)
include(scripts/cmake/dependencies.cmake)

add_subdirectory(src)
add_subdirectory(kernels)
include(scripts/cmake/package.cmake)
if(KBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
