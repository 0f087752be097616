// Fits the cost model to timings, and prints each constant as "name value": kbench_fit_cost_model
// TIMINGS.json
#include <algorithm>
#include <iostream>
#include <ranges>

#include "results/statistics.h"
#include "support/tiling_timings.h"

namespace kbench::testing {
namespace {

using tile::CostModel;

#define KB_CONSTANT(name) \
  std::pair { #name, &CostModel::name }
constexpr std::array kConstants{KB_CONSTANT(start),
                                KB_CONSTANT(load_a_first_row),
                                KB_CONSTANT(double_the_multicast),
                                KB_CONSTANT(multiply_a_column),
                                KB_CONSTANT(wgmma_tile_in_columns),
                                KB_CONSTANT(wait_to_scale),
                                KB_CONSTANT(load_a_line),
                                KB_CONSTANT(serve_a_line),
                                KB_CONSTANT(refill_a_stage),
                                KB_CONSTANT(move_a_byte),
                                KB_CONSTANT(store_a_byte),
                                KB_CONSTANT(meet_splits),
                                KB_CONSTANT(meet_a_split),
                                KB_CONSTANT(send_a_sum),
                                KB_CONSTANT(streaming_splitting),
                                KB_CONSTANT(streaming_multicast),
                                KB_CONSTANT(streaming_stores),
                                KB_CONSTANT(streaming_loads),
                                KB_CONSTANT(stream_a_byte),
                                KB_CONSTANT(start_adding_partials),
                                KB_CONSTANT(add_a_sum),
                                KB_CONSTANT(writing_transposed),
                                KB_CONSTANT(writing_shared_lines),
                                KB_CONSTANT(unmerged_in_one_wave),
                                KB_CONSTANT(unmerged_in_later_waves),
                                KB_CONSTANT(merged_in_pairs)};
#undef KB_CONSTANT

struct FittedProblem {
  std::vector<std::pair<Tiling, double>> times_us;
  bool has_other_layer = false;  // whose time is in each of them
};

std::vector<FittedProblem> fitted_problems(const std::string& path) {
  std::vector<FittedProblem> problems;
  for (const TimedProblem& timed : read_timings(path)) {
    if (timed.is_held_out) continue;
    FittedProblem& problem = problems.emplace_back();
    problem.has_other_layer = !timed.layer.empty();
    for (const Tiling& tiling : list_tilings(timed)) {
      if (timed.times_us.contains(tiling.name))
        problem.times_us.emplace_back(tiling, timed.times_us.at(tiling.name));
    }
  }
  return problems;
}

// A ranking needs the differences between a problem's tilings, and among the quick ones most of all. Their
// common error counts only a little.
double loss_of(const FittedProblem& problem, const CostModel& model) {
  constexpr double kWeightOfCommonError = 0.1;
  const double best_us = std::ranges::min(problem.times_us | std::views::values);
  double weights = 0;
  double errors = 0;
  double squares = 0;
  for (const auto& [tiling, time_us] : problem.times_us) {
    const double error = (estimate_us(tiling.work(model), tile::Clock::full, model) - time_us) / best_us;
    const double weight = std::pow(best_us / time_us, 4);
    weights += weight, errors += weight * error, squares += weight * error * error;
  }
  const double common = errors / weights;
  return squares / weights - common * common * (problem.has_other_layer ? 1 : 1 - kWeightOfCommonError);
}

// By coordinate descent from the constants in force. A constant that the timings say little about stays
// there.
CostModel fit(const std::vector<FittedProblem>& problems) {
  constexpr double kPull = 2e-5;
  const CostModel before;
  const auto loss = [&](const CostModel& model) {
    double sum = 0;
    for (const FittedProblem& problem : problems)
      sum += loss_of(problem, model) / static_cast<double>(problems.size());
    for (const auto& [name, constant] : kConstants)
      sum += kPull * std::pow(std::log(model.*constant / before.*constant), 2);
    return sum;
  };
  CostModel best = before;
  double least = loss(best);
  for (double step = 1.3; step > 1.003;) {
    const double at_start = least;
    for (const auto& [name, constant] : kConstants) {
      for (const double factor : {step, 1 / step}) {
        CostModel tried = best;
        tried.*constant *= factor;
        if (const double lower = loss(tried); lower < least) best = tried, least = lower;
      }
    }
    if (least == at_start) step = std::sqrt(step);
  }
  std::cerr << "RMS error " << std::sqrt(loss(before)) << " before, " << std::sqrt(least) << " after\n";
  return best;
}

}  // namespace
}  // namespace kbench::testing

int main(int argc, char** argv) try {
  using namespace kbench::testing;
  if (argc != 2) throw kb::UsageError("usage: kbench_fit_cost_model TIMINGS.json");
  const CostModel model = fit(fitted_problems(argv[1]));
  std::cout.precision(3);
  // The fit needs the memory rate of the GPU that was timed, but plans are made for one rate.
  for (const auto& [name, constant] : kConstants) {
    if (constant != &CostModel::move_a_byte) std::cout << name << ' ' << model.*constant << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
