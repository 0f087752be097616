// The timings of tilings that the cost model is fitted to, and those that it is tested on.
#pragma once

#include <map>

#include "model/family.h"
#include "tile/cost_model.h"

namespace kbench::testing {

constexpr int kTimedMultiprocessors = 132;

// One way to run a timed problem.
struct Tiling {
  std::string name;
  std::string split;  // tilings that share this give the same bits, so a race may choose between them
  std::function<tile::TiledWork(const tile::CostModel&)> work;
  Bind bind;
};

// A shape of gemm, or one layer of a shape of fp8_mlp while the other keeps its first plan.
struct TimedProblem {
  std::string kernel;
  std::string dims;
  std::string layer{};  // up or down
  bool is_held_out = false;
  std::map<std::string, double> times_us{};  // by the tiling's name
};

std::vector<Tiling> list_tilings(const TimedProblem& problem);

std::vector<TimedProblem> read_timings(const std::string& path);
void write_timings(const std::string& path, const std::string& gpu,
                   const std::vector<TimedProblem>& problems);

// What a race of the model's `raced` likeliest timed tilings loses against the best of all, as a ratio.
double regret(const TimedProblem& problem, const tile::CostModel& model, size_t raced);

}  // namespace kbench::testing
