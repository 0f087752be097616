// The speedup's interval, in seeded simulations of the noise that GPUs have, and on recorded samples.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "harness/rounds.h"
#include "results/result_file.h"
#include "results/statistics.h"

namespace kbench::testing {
namespace {

constexpr int kTrials = 4000;
constexpr double kSpeedup = 2;

// In logarithms, on top of each side's own 1%.
struct Noise {
  const char* name;
  double shared = 0;
  double drift = 0;
  double correlation = 0;
  double stray_share = 0;
};

class Simulation {
 public:
  std::pair<Samples, Samples> run(const Noise& noise, int rounds) {
    std::array<Samples, 2> sides;
    std::array own{normal_(random_), normal_(random_)};
    for (int round = 0; round < rounds; ++round) {
      const double shared = noise.shared * normal_(random_) + noise.drift * round / rounds;
      for (size_t side = 0; side < sides.size(); ++side) {
        own[side] = noise.correlation * own[side] +
                    std::sqrt(1 - noise.correlation * noise.correlation) * normal_(random_);
        const double stray = std::bernoulli_distribution(noise.stray_share)(random_) ? 0.5 : 0;
        sides[side].push_back((side == 0 ? 1 : kSpeedup) * std::exp(0.01 * own[side] + shared + stray));
      }
    }
    return {sides[0], sides[1]};
  }

 private:
  std::mt19937_64 random_{1};
  std::normal_distribution<> normal_;
};

TEST(Interval, CoversTheTrueSpeedupUnderEveryKindOfNoise) {
  for (const Noise& noise :
       {Noise{"clean"}, Noise{"shared", 0.05}, Noise{"drift", 0, 0.1}, Noise{"correlated", 0, 0, 0.5},
        Noise{"strays", 0, 0, 0, 0.1}, Noise{"all", 0.05, 0.1, 0.5, 0.1}}) {
    for (const int rounds : {10, 30, 100}) {
      Simulation simulation;
      int held = 0;
      for (int trial = 0; trial < kTrials; ++trial) {
        const auto [kernel, baseline] = simulation.run(noise, rounds);
        const Interval interval = speedup_interval(kernel, baseline).value();
        held += interval.low <= kSpeedup && kSpeedup <= interval.high ? 1 : 0;
        ASSERT_LE(interval.low, median(baseline) / median(kernel));
        ASSERT_GE(interval.high, median(baseline) / median(kernel));
      }
      std::cout << noise.name << ", " << rounds << " rounds: " << 100.0 * held / kTrials << "%\n";
      EXPECT_GE(held, 0.93 * kTrials) << noise.name << ", " << rounds << " rounds";
    }
  }
}

// The first rounds of rows that met a cool GPU and took it to its power cap.
std::vector<Row> recorded_rows() { return read_result(KBENCH_FIXTURES "/power_cap_h200.json").rows; }

// What an adaptive run would have kept of a row's recorded rounds, from round `first` on.
Timing replay(const Row& row, size_t first, bool is_power_capped) {
  const Timing& recorded = row.timing.value();
  size_t kernel_round = first;
  size_t baseline_round = first;
  auto [kernel, baseline] = run_rounds({.kernel = [&] { return recorded.kernel.at(kernel_round++); },
                                        .baseline = [&] { return recorded.baseline.at(baseline_round++); },
                                        .calls_per_region = row.details.size("iters"),
                                        .is_power_capped = [&] { return is_power_capped; }},
                                       {.rounds = 10});
  const auto interval = speedup_interval(kernel, baseline, 0.005);
  return {std::move(kernel), std::move(baseline), interval};
}

TEST(Interval, CoversWhatTheLaterRoundsOfARecordedRowShow) {
  int replays = 0;
  int held = 0;
  for (const Row& row : recorded_rows()) {
    const Timing& all = row.timing.value();
    const Timing later{{all.kernel.begin() + 90, all.kernel.end()},
                       {all.baseline.begin() + 90, all.baseline.end()}};
    for (size_t first = 0; first <= 40; first += 2, ++replays) {
      const Interval interval = replay(row, first, true).interval.value();
      held += interval.low <= later.speedup() && later.speedup() <= interval.high ? 1 : 0;
    }
  }
  std::cout << held << " of " << replays << " replays\n";
  EXPECT_GE(replays, 60);
  EXPECT_GE(held, 0.93 * replays);
}

TEST(Interval, AtThePowerCapTheFastFirstRoundsDoNotCount) {
  for (const Row& row : recorded_rows()) {
    const double first_us = row.timing.value().kernel.front();
    EXPECT_EQ(replay(row, 0, false).kernel.front(), first_us);
    const Timing settled = replay(row, 0, true);
    EXPECT_EQ(settled.kernel.size(), 10);
    EXPECT_GT(std::ranges::min(settled.kernel), 1.03 * first_us) << row.spec.shape;
  }
}

TEST(Interval, IsAtMostHalfAgainAsWideAsStudentsForAMedianOnCleanNoise) {
  for (const auto& [rounds, t_quantile] : {std::pair{10, 2.262}, {30, 2.045}, {100, 1.984}}) {
    Simulation simulation;
    Samples widths;
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto [kernel, baseline] = simulation.run({"clean"}, rounds);
      Samples logs;
      for (int round = 0; round < rounds; ++round) logs.push_back(std::log(baseline[round] / kernel[round]));
      const double students =
          2 * 1.2533 * t_quantile * std::sqrt(squared_deviations(logs) / (rounds - 1) / rounds);
      const Interval interval = speedup_interval(kernel, baseline).value();
      widths.push_back(std::log(interval.high / interval.low) / students);
    }
    std::cout << rounds << " rounds: " << mean(widths) << " times as wide\n";
    EXPECT_LE(mean(widths), 1.5);
  }
}

TEST(Interval, OneStraySampleDoesNotWidenIt) {
  auto [kernel, baseline] = Simulation().run({"clean"}, 10);
  kernel[3] *= 3;
  const Interval interval = speedup_interval(kernel, baseline).value();
  EXPECT_LT(interval.high / interval.low, 1.06);
  EXPECT_FALSE(speedup_interval({1}, {2}));
}

}  // namespace
}  // namespace kbench::testing
