// Kernels that are fragile, or gain from being called again, on the fake GPU.
#include "support/fake_device.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

constexpr int64_t kCount = 2048;

struct Operands {
  const float* x;
  float* out;
};

using Body = std::function<void(Operands)>;

// out = softmax(x), in a time that shows whether the work was done.
void softmax(Operands operands) {
  spend_us(20);
  const float top = *std::max_element(operands.x, operands.x + kCount);
  double total = 0;
  for (int64_t i = 0; i < kCount; ++i) total += std::exp(double{operands.x[i]} - top);
  for (int64_t i = 0; i < kCount; ++i)
    operands.out[i] = static_cast<float>(std::exp(double{operands.x[i]} - top) / total);
}

void overflowing(Operands operands) {
  spend_us(10);
  float total = 0;
  for (int64_t i = 0; i < kCount; ++i) total += std::exp(operands.x[i]);
  for (int64_t i = 0; i < kCount; ++i) operands.out[i] = std::exp(operands.x[i]) / total;
}

class Verdicts : public ::testing::Test {
 protected:
  Row run(const Body& body, const Body& baseline = softmax, const std::string& against = "") {
    const auto launching = [](const Body& work) {
      return [work](const Call& call) {
        spend_us(1);
        work({call.tensor<float>("x"), call.tensor<float>("out")});
      };
    };
    const auto describe = [&](const Call&) {
      TensorSpec x = input("x", DType::f32, {kCount});
      x.range = range;
      return Problem{{x, output("out", DType::f32, {kCount}, {.relative = 1e-4, .rms_fraction = 1e-4})}};
    };
    const auto oracle = [](const Call& call) {
      std::vector<float> out(kCount);
      softmax({static_cast<const float*>(call.in("x").data), out.data()});
      for (int64_t i = 0; i < kCount; ++i) call.out("out").set(i, out[i]);
    };
    const auto slower = [](Operands operands) { spend_us(50), softmax(operands); };
    const Family family =
        through_abi({.name = "softmax",
                     .describe = describe,
                     .oracle = oracle,
                     .implementations = {{.name = "slower", .launch = launching(slower)},
                                         {.name = "theirs", .launch = launching(baseline), .kind = "library"},
                                         {.name = "idle", .launch = launching([](Operands) {})},
                                         {.name = "mine", .launch = launching(body)}}});
    Case spec = case_of(family, "", "mine", against.empty() ? "theirs" : against);
    spec.cache = cache;
    return run_case(device, family, spec, settings);
  }

  FakeDevice device;
  Range range;
  Cache cache = Cache::cold;
  Settings settings{.iters = 8, .rounds = 2};
};

TEST_F(Verdicts, AnOverflowIsWrongUnlessANarrowerRangeIsDeclared) {
  EXPECT_TRUE(is_wrong(run(overflowing), "where such inputs cannot occur, declare their range"));
  range = {-50, 50};
  const Row row = run(overflowing);
  ASSERT_TRUE(is_ok(row));
  EXPECT_TRUE(mentions(join(row.warnings, ";"), "wrong on large values (x from -"));
  range = {-1e4, 1e4};
  EXPECT_TRUE(is_wrong(run(overflowing), "wrong on large values"));
  EXPECT_TRUE(is_ok(run(softmax)));
}

TEST_F(Verdicts, HarderInputsFollowTheFlagsAndTheBaseline) {
  settings.strict = true;
  EXPECT_TRUE(is_wrong(run(overflowing), "wrong on large values"));
  EXPECT_TRUE(is_ok(run(overflowing, overflowing)));
  settings.check = "basic";
  EXPECT_TRUE(is_ok(run(overflowing)));
}

TEST_F(Verdicts, AReadPastTheEndShowsThroughFmax) {
  const Row row = run([](Operands operands) {
    softmax(operands);
    if (std::fmax(operands.x[kCount], 0.0F) > 1e30F) operands.out[0] = 0;
  });
  EXPECT_TRUE(is_wrong(row, "so it reads memory that holds no input"));
}

TEST_F(Verdicts, NoKernelGainsFromWhatItFindsDone) {
  const Body skips_numbers = [](Operands operands) {
    if (std::isnan(operands.out[0])) softmax(operands);
  };
  const Body skips_plausible_results = [](Operands operands) {
    if (!(operands.out[0] > 0 && operands.out[0] < 1)) softmax(operands);
  };
  const Body spot_checks = [](Operands operands) {
    if (!(std::fabs(operands.out[0] / operands.out[1] / std::exp(operands.x[0] - operands.x[1]) - 1) < 1e-5))
      softmax(operands);
  };
  const Body memoises = [memory = std::map<float, std::vector<float>>()](Operands operands) mutable {
    const auto [known, is_new] = memory.try_emplace(operands.x[0] + operands.x[1], kCount);
    if (is_new) softmax({operands.x, known->second.data()});
    std::ranges::copy(known->second, operands.out);
  };
  settings.check = "basic";
  for (const Cache each_cache : {Cache::cold, Cache::warm}) {
    cache = each_cache;
    EXPECT_TRUE(is_wrong(run(skips_numbers), "was never written"));
    EXPECT_TRUE(is_wrong(run(skips_plausible_results), "hold the results of the old ones"));
    EXPECT_TRUE(is_wrong(run(spot_checks), "21 us on new values, and 1 us when called again"));
    EXPECT_TRUE(is_wrong(run(memoises), "skips work that it finds done"));
  }
}

TEST_F(Verdicts, ARowSaysWhetherBitsRepeat) {
  const Row row = run([calls = 0](Operands operands) mutable {
    softmax(operands);
    if (++calls % 2 == 0) operands.out[0] = std::nextafter(operands.out[0], 1.0F);
  });
  ASSERT_TRUE(is_ok(row));
  EXPECT_EQ(row.kernel_side.bits_repeat, false);
  EXPECT_EQ(row.baseline_side.bits_repeat, true);
}

TEST_F(Verdicts, DistributionChoosesTheTimedInputs) {
  const Body quick_on_zeros = [](Operands operands) {
    if (operands.x[0] != 0) spend_us(21);
    softmax(operands);
  };
  EXPECT_DOUBLE_EQ(run(quick_on_zeros).timing->kernel_us(), 42);
  settings.distribution = "zeros";
  EXPECT_DOUBLE_EQ(run(quick_on_zeros).timing->kernel_us(), 21);
  EXPECT_TRUE(is_wrong(run([](Operands operands) { operands.x[0] == 0 ? void() : softmax(operands); }),
                       "--distribution zeros"));
}

TEST_F(Verdicts, TheBestBaselineIsTheFastestThatIsRight) {
  const Row row = run(softmax, softmax, kBestBaseline);
  ASSERT_TRUE(is_ok(row));
  EXPECT_EQ(row.best_baseline, "theirs");
  EXPECT_EQ(row.baseline_kind, "library");
  EXPECT_TRUE(mentions(row.details.choice("baselines_left_out"), "idle"));
}

}  // namespace
}  // namespace kbench::testing
