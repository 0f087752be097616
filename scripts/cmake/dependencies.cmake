# Installed packages come first. Otherwise a pinned release is downloaded.
include(FetchContent)

find_package(CUDAToolkit 12.8 REQUIRED)
find_package(Threads REQUIRED)

# cuBLASLt is found through this at run time. The build uses it too: CMake would otherwise pad the build's own with
# empty entries, which the loader takes for the working folder.
set(CMAKE_INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR} /usr/local/cuda/lib64)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

function(kbench_dependency name version repository tag)
  FetchContent_Declare(${name} SYSTEM URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
                       FIND_PACKAGE_ARGS ${version} CONFIG GLOBAL)
  FetchContent_MakeAvailable(${name})
endfunction()

set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
kbench_dependency(CLI11 2.1 CLIUtils/CLI11 v2.4.2)
kbench_dependency(nlohmann_json 3.10 nlohmann/json v3.11.3)
if(KBENCH_TESTS)
  kbench_dependency(GTest 1.11 google/googletest v1.15.2)
endif()
