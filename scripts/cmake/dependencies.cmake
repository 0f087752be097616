# Installed packages come first. Otherwise a pinned release is downloaded.
include(FetchContent)

find_package(CUDAToolkit 13.0 REQUIRED)
find_package(Threads REQUIRED)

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
