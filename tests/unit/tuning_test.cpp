#include <gtest/gtest.h>

#include <cmath>

#include "core/implementation.h"

namespace kbench::testing {
namespace {

// Each timing is a candidate's true time, times the card's slowness after so many timings.
double choose(const std::vector<double>& true_times, const std::function<double(int)>& slowness) {
  double prepared = 0;
  int timings = 0;
  const auto time = [&](const Prepare& candidate) {
    candidate({});
    return prepared * slowness(timings++);
  };
  return fastest({.dims = {}, .device = {}, .time = time}, true_times, [&](double us) -> Prepare {
    return [&prepared, us](const Call&) {
      prepared = us;
      return Launch{};
    };
  });
}

TEST(Tuning, ACardThatWarmsUpDoesNotFavourTheFirstCandidate) {
  EXPECT_EQ(choose({100, 104, 103, 96, 110}, [](int timings) { return timings < 2 ? 1 : 1.15; }), 96);
}

TEST(Tuning, OneLuckyTimingDoesNotDecide) {
  EXPECT_EQ(choose({100, 102, 130}, [](int timings) { return timings == 1 ? 0.96 : 1; }), 100);
}

TEST(Tuning, EndsOnACardThatNeverSettles) {
  EXPECT_EQ(choose({100, 50}, [](int timings) { return std::pow(1.05, timings); }), 50);
}

}  // namespace
}  // namespace kbench::testing
