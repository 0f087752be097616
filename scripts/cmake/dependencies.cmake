# Installed libraries come first. A missing one goes into the build folder: the distribution's package where apt can
# fetch it, as behind a mirror, and otherwise a pinned release.
include(FetchContent)

find_package(CUDAToolkit 12.8 REQUIRED)
find_package(Threads REQUIRED)

# cuBLASLt is found through this at run time. The build uses it too: CMake would otherwise pad the build's own with
# empty entries, which the loader takes for the working folder.
set(CMAKE_INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR} /usr/local/cuda/lib64)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

set(unpacked ${PROJECT_BINARY_DIR}/libraries)
list(APPEND CMAKE_PREFIX_PATH ${unpacked}/usr)

function(kbench_dependency name version debian_package repository tag)
  find_package(${name} ${version} CONFIG QUIET GLOBAL)
  if(NOT ${name}_FOUND)
    message(STATUS "Getting ${name} into the build folder")
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/cmake/unpack_debian ${debian_package} ${unpacked}
                    OUTPUT_QUIET ERROR_QUIET)
  endif()
  FetchContent_Declare(${name} SYSTEM URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
                       FIND_PACKAGE_ARGS ${version} CONFIG GLOBAL)
  FetchContent_MakeAvailable(${name})
endfunction()

set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
set(FMT_INSTALL OFF)
kbench_dependency(CLI11 2.1 libcli11-dev CLIUtils/CLI11 v2.4.2)
kbench_dependency(nlohmann_json 3.10 nlohmann-json3-dev nlohmann/json v3.11.3)
kbench_dependency(fmt 8 libfmt-dev fmtlib/fmt 11.0.2)
if(KBENCH_TESTS)
  kbench_dependency(GTest 1.11 libgtest-dev google/googletest v1.15.2)
endif()
