#include "harness/rounds.h"
#include "support/fake_device.h"
#include "support/rows.h"
#include "support/toy_family.h"

namespace kbench::testing {
namespace {

class Harness : public ::testing::Test {
 protected:
  Row run(const std::string& impl, const std::string& dims = "N=1000",
          const std::string& baseline = "reference") {
    Case spec = case_of(family, dims, impl, baseline);
    spec.timer = timer;
    spec.cache = cache;
    return run_case(device, family, spec, settings);
  }

  FakeDevice device;
  Family family = toy_family();
  Timer timer = Timer::graph;
  Cache cache = Cache::cold;
  Settings settings{.warmup = 2, .iters = 30, .rounds = 4};
};

TEST_F(Harness, TimesARightKernelUnderEveryTimerAndCache) {
  for (const Timer each_timer : {Timer::graph, Timer::stream, Timer::event, Timer::wall}) {
    for (const Cache each_cache : {Cache::cold, Cache::warm}) {
      std::tie(timer, cache, device.cache_sweeps) = std::tuple(each_timer, each_cache, 0);
      const Row row = run("tuned");
      ASSERT_TRUE(is_ok(row));
      EXPECT_DOUBLE_EQ(row.timing->speedup(), 2.5);
      EXPECT_EQ(row.timing->kernel.size(), 4);
      EXPECT_NEAR(row.timing->floor_us, FakeDevice::kLaunchUs + 16'000 / FakeDevice::kBytesPerUs, 1e-9);
      EXPECT_EQ(row.timing->bound, Bound::memory);
      constexpr int kSweepsOfTheRepeatCheck = 4;
      EXPECT_EQ(device.cache_sweeps > kSweepsOfTheRepeatCheck, cache == Cache::cold);
    }
  }
}

TEST_F(Harness, NamesTheFaultOfEveryWrongKernel) {
  const std::map<std::string, std::string> causes{{"does_nothing", "out[0] was never written"},
                                                  {"skips_tail", "out[999] was never written"},
                                                  {"writes_nan", "out[3] is NaN, expected"},
                                                  {"writes_before", "wrote before the start of out"},
                                                  {"writes_past", "wrote past the end of out"},
                                                  {"overruns_workspace", "past the end of its workspace"},
                                                  {"changes_input", "changed its input: x[5] is 7"},
                                                  {"wrong_state", "total[2] is"},
                                                  {"needs_zeroed_workspace", "needs a zeroed workspace"},
                                                  {"low_precision", "relative L2 error"},
                                                  {"first_call_only", "right on some calls and wrong on"},
                                                  {"caches_by_pointer", "right on its first call, but not"}};
  for (const Cache each_cache : {Cache::cold, Cache::warm}) {
    cache = each_cache;
    for (const auto& [impl, cause] : causes) EXPECT_TRUE(is_wrong(run(impl), cause));
  }
}

TEST_F(Harness, LimitsScaleToTheData) {
  EXPECT_TRUE(is_ok(run("tuned", "N=1000 std=1e-12")));
  EXPECT_TRUE(is_wrong(run("writes_zeros", "N=1000 std=1e-12"), "is 0, expected"));
  EXPECT_TRUE(is_wrong(run("one_wrong", "N=1000000"), "1 of 1000000 elements"));
}

TEST_F(Harness, AWrongBaselineGivesNoSpeedupEither) {
  EXPECT_TRUE(is_wrong(run("tuned", "N=1000", "writes_nan"), "baseline writes_nan: "));
}

TEST_F(Harness, CheckOnlyStillCatchesACachedResult) {
  settings.check_only = true;
  EXPECT_FALSE(run("tuned").timing);
  EXPECT_TRUE(is_wrong(run("caches_by_pointer"), "right on its first call, but not"));
}

TEST_F(Harness, AFaultSaysWhatWasRunning) {
  const Row row = run("throws");
  EXPECT_EQ(row.status, Status::crashed);
  EXPECT_TRUE(mentions(row.message, "while checking throws: an illegal memory access"));
}

TEST_F(Harness, AShapeTooBigIsUnsupportedBeforeAnythingIsAllocated) {
  const Row row = run("tuned", "N=2000000000");
  EXPECT_EQ(row.status, Status::unsupported);
  EXPECT_TRUE(mentions(row.message, "1073741824 bytes (1.0 GiB) are free"));
  EXPECT_EQ(device.bytes_allocated, 0);
}

TEST_F(Harness, ACopyIsReusedOnlyAfterThreeCacheSizes) {
  const int64_t copies = run("tuned").details.size("copies");
  EXPECT_GE((copies - 1) * 12'000, 3 * FakeDevice::kL2Bytes);
  const size_t allocated = std::exchange(device.bytes_allocated, 0);
  settings.iters = 300;
  EXPECT_EQ(run("tuned").details.size("copies"), copies);
  EXPECT_GT(allocated, 3 * FakeDevice::kL2Bytes);
}

TEST_F(Harness, WarnsAndKeepsTheSamples) {
  device.reported_health.warnings = {"the GPU was throttled: hardware slowdown"};
  const Row row = run("too_fast");
  ASSERT_TRUE(is_ok(row));
  EXPECT_TRUE(mentions(join(row.warnings, ";"), "throttled"));
  EXPECT_TRUE(mentions(join(row.warnings, ";"), "so it has no rate and no floor"));
}

TEST_F(Harness, ABreakdownTracesThePlanThatWasTimed) {
  // Each time this implementation chooses, it chooses a slower plan.
  Implementation& tuned = family.implementations.front();
  tuned.plan = [first = tuned.plan, choices = 0](const Call& row) mutable -> Plan {
    return {[prepare = first(row).bind, extra_us = choices++](const Call& call) -> Launch {
      return [launch = prepare(call), extra_us] {
        spend_us(extra_us);
        launch();
      };
    }};
  };
  struct : FakeDevice {
    Trace trace(const Launch& launch, bool /*capturable*/) override {
      return {{{"toy", 0, record({}, {launch})->run()}}, {}};
    }
  } tracing;
  settings.breakdown = true;
  const Row row = run_case(tracing, family, case_of(family, "N=1000", "tuned"), settings);
  ASSERT_TRUE(is_ok(row));
  ASSERT_EQ(row.kernel_side.breakdown.size(), 1);
  EXPECT_DOUBLE_EQ(row.kernel_side.breakdown.front().total_us, row.timing->kernel_us());
}

TEST(Rounds, AlternateABBA) {
  std::string order;
  run_rounds({[&] { return order += 'A', 1.0; }, [&] { return order += 'B', 1.0; }}, {.rounds = 4});
  EXPECT_EQ(order, "ABBAABBA");
}

TEST(Rounds, GoOnUntilTheSpeedupIsKnownToOnePercent) {
  const auto rounds_with = [](double noise) {
    int64_t index = 0;
    const auto noisy = [&] { return seeded_value(normal(1, noise), 3, index++); };
    const PairedSamples samples = run_rounds({noisy, noisy}, {});
    const Interval interval = speedup_interval(samples.kernel, samples.baseline).value();
    EXPECT_LE(interval.high / interval.low, 1.01 * 1.01);
    return samples.kernel.size();
  };
  EXPECT_EQ(rounds_with(0.001), 10);
  EXPECT_GT(rounds_with(0.025), 30);
}

TEST(Rounds, StopWhenTheTimeIsSpent) {
  double drifting = 1;
  const auto slow = [&] { return drifting *= 1.5; };
  EXPECT_EQ(run_rounds({slow, slow}, {.max_time_s = 1e-12}).kernel.size(), 4);
}

}  // namespace
}  // namespace kbench::testing
