include(GoogleTest)

kbench_library(test_support support kbench_cli)
target_include_directories(kbench_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# The real command line on a fake card, with a family whose implementations misbehave on purpose.
add_executable(kbench_fake support/main.cpp)
target_link_libraries(kbench_fake PRIVATE kbench_test_support)

foreach(suite unit gpu)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp ${suite}/*.cu)
  kbench_set_gencode(${sources})
  add_executable(kbench_${suite}_tests ${sources})
  target_link_libraries(kbench_${suite}_tests PRIVATE kbench_test_support GTest::gtest_main)
  gtest_discover_tests(kbench_${suite}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${suite} RESOURCE_LOCK ${suite})
endforeach()

target_compile_definitions(kbench_unit_tests PRIVATE KBENCH_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# Compiled here so that they stay in working order. scripts/fuzz links and runs them.
kbench_library(fuzzers fuzz kbench_test_support)
set_target_properties(kbench_fuzzers PROPERTIES UNITY_BUILD OFF)

# For scripts/fit_cost_model.
add_executable(kbench_time_tilings cost_model/measure.cpp)
target_link_libraries(kbench_time_tilings PRIVATE kbench_test_support)
add_executable(kbench_fit_cost_model cost_model/fit.cpp)
target_link_libraries(kbench_fit_cost_model PRIVATE kbench_test_support)
