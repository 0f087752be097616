// What the cost model's choices lose, on recorded timings that it was not fitted to.
#include <gtest/gtest.h>

#include <algorithm>

#include "results/statistics.h"
#include "support/tiling_timings.h"

namespace kbench::testing {
namespace {

Samples held_out_regrets(const std::string& kernel, const tile::CostModel& model) {
  constexpr size_t kRaced = 5;
  Samples regrets;
  for (const TimedProblem& problem : read_timings(KBENCH_FIXTURES "/../cost_model/timings.json")) {
    if (problem.is_held_out && problem.kernel == kernel) regrets.push_back(regret(problem, model, kRaced));
  }
  return regrets;
}

TEST(CostModel, ARaceOfItsFavouritesComesNearTheBestTiling) {
  for (const std::string kernel : {"gemm", "fp8_mlp"}) {
    const Samples regrets = held_out_regrets(kernel, {});
    std::cout << kernel << ": " << regrets.size() << " problems, regret " << geometric_mean(regrets)
              << " in geometric mean, and " << std::ranges::max(regrets) << " at worst\n";
    EXPECT_GE(regrets.size(), 16);
    EXPECT_LT(geometric_mean(regrets), 1.025) << kernel;
    EXPECT_LT(std::ranges::max(regrets), 1.15) << kernel;
  }
}

TEST(CostModel, OneThatNeverSplitsKFailsThatTest) {
  for (const std::string kernel : {"gemm", "fp8_mlp"})
    EXPECT_GT(geometric_mean(held_out_regrets(kernel, {.meet_splits = 100, .start_adding_partials = 100})),
              1.025);
}

}  // namespace
}  // namespace kbench::testing
