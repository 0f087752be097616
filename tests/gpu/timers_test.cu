#include <iomanip>
#include <iostream>
#include <sstream>

#include "common/launch.cuh"
#include "devices/cuda/capture.h"
#include "devices/cuda/device_kernels.h"
#include "gpu/gpu_test.h"
#include "harness/rounds.h"
#include "inputs/selection.h"

namespace kbench::testing {
namespace {

using Timers = GpuTest;

// For the table of the harness in docs/performance.md, which shows the range of a figure's values.
void record_figure(const Device& device, const std::string& what, const std::vector<double>& values,
                   int decimals) {
  std::ostringstream text;
  for (const double value : values) text << std::fixed << std::setprecision(decimals) << value << ' ';
  ::testing::Test::RecordProperty("GPU", device.info().name);
  ::testing::Test::RecordProperty(what, text.str());
}

double time_spin(Device& device, Timer timer, int microseconds) {
  const Launch spin = [&] { gpu::wait_at_gate(nullptr, 0, microseconds * 1000ULL, device.stream()); };
  spin();
  return typical_us(device, *device.record({timer, timer == Timer::event ? 1 : 200}, {spin}), Cache::cold, 9);
}

__global__ void let_the_next_start_early() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const long long start = clock64();
  while (clock64() - start < 40'000) {
  }
}

TEST_F(Timers, GraphReadsASpinWithinOneMicrosecond) {
  for (const int spin_us : {2, 10, 100}) {
    const double read_us = time_spin(gpu(), Timer::graph, spin_us);
    record_figure(gpu(), concat("A spin of ", spin_us, " µs under `graph`, in µs"), {read_us}, 2);
    EXPECT_NEAR(read_us, spin_us, 1.0);
  }
}

TEST_F(Timers, TheOthersReadASpinWithinTheirOverhead) {
  for (const Timer timer : {Timer::stream, Timer::event, Timer::wall}) {
    const double read_us = time_spin(gpu(), timer, 100);
    record_figure(gpu(), concat("A spin of 100 µs under `", name_of(timer), "`, in µs"), {read_us}, 2);
    EXPECT_GE(read_us, 100);
    EXPECT_LT(read_us, 108);
  }
}

TEST_F(Timers, OneCallNeverOverlapsTheNext) {
  if (gpu().info().major < 9) GTEST_SKIP() << "needs dependent launch";
  const auto call = [](bool early) -> Launch {
    return [early] {
      launch_kernel(let_the_next_start_early, {.grid = 1, .block = 1, .dependent_launch = early},
                    gpu().stream());
    };
  };
  call(false)();
  EXPECT_TRUE(capture_calls(gpu().stream(), {call(true)}, 2).calls_overlapped);
  for (const Timer timer : {Timer::graph, Timer::stream}) {
    const auto time = [&](bool early) {
      return typical_us(gpu(), *gpu().record({timer, 50}, {call(early)}), Cache::warm, 5);
    };
    EXPECT_GT(time(true), 0.95 * time(false)) << name_of(timer);
  }
}

TEST_F(Timers, ChangingStreamsDoesNotSlowLaterRows) {
  const Family family = built_in("geglu");
  const auto row_us = [&] {
    Case spec = case_of(family, "R=16 D=14336", "tuned");
    spec.shares_process = true;
    return run_case(gpu(), family, spec, {.rounds = 4}).timing.value().kernel_us();
  };
  const double before_us = row_us();
  for (int i = 0; i < 100; ++i) {
    gpu::wait_at_gate(nullptr, 0, 0, i % 2 == 0 ? nullptr : gpu().stream());
    gpu().synchronize();
  }
  EXPECT_NEAR(row_us(), before_us, 0.03 * before_us);
}

class HeadlineTimers : public GpuTest, public ::testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(, HeadlineTimers, ::testing::ValuesIn(names_of(built_in_families())),
                         [](const auto& family) { return family.param; });

TEST_P(HeadlineTimers, AnImplementationTiesWithItself) {
  const Families families = built_in_families();
  std::vector<double> speedups;
  for (const Shape& shape : select_shapes(families, {.kernels = {GetParam()}})) {
    const Family& family = find_family(families, shape.kernel);
    const std::string& impl = family.default_impls.back();
    const Row row = run_case(gpu(), family, {shape.kernel, shape.name, shape.dims, impl, impl}, {});
    if (gpu().info().major != 9 && mentions(row.message, "Hopper")) continue;
    ASSERT_TRUE(is_ok(row));
    speedups.push_back(row.timing->speedup());
    EXPECT_NEAR(speedups.back(), 1, 0.02) << shape.name;
  }
  if (speedups.empty()) GTEST_SKIP() << "needs a Hopper GPU";
  record_figure(gpu(), "An implementation's speedup over itself, on the headline shapes", speedups, 3);
}

TEST_F(Timers, DeviceMemoryStopsGrowingOnceTheRotationIsFull) {
  const Family family = built_in("geglu");
  const auto bytes_at = [&](int64_t iters) {
    const Row row =
        run_case(gpu(), family, case_of(family, "R=16 D=14336", "tuned"), {.iters = iters, .rounds = 2});
    return row.details.size("device_bytes");
  };
  bytes_at(200);  // loads the kernels
  const int64_t full = bytes_at(200);
  const int64_t tenfold = bytes_at(2000);
  std::cout << "device bytes: " << full << " at 200 calls, " << tenfold << " at 2000\n";
  EXPECT_GT(full, 3 * static_cast<int64_t>(gpu().info().l2_bytes));
  EXPECT_LE(tenfold, full);
}

}  // namespace
}  // namespace kbench::testing
