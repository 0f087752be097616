// What the rows of a traced model's shapes mean for that model.
#pragma once

#include "results/row.h"

namespace kbench {

// Each shape counts once, with its fastest right implementation.
struct ModelSpeedup {
  Names baselines;
  Timer timer = Timer::graph;
  Cache cache = Cache::cold;
  int64_t shapes = 0;
  double weighted =
      0;             // the baselines' time over the kernels', with each shape as often as the model calls it
  double share = 0;  // of the model's time, in those shapes
  std::optional<double> whole_model{};  // only against what a model runs: eager PyTorch, or its library
};

// Empty where no timed forward row has `calls`.
std::vector<ModelSpeedup> model_speedups(const std::vector<Row>& rows);

std::string describe(const ModelSpeedup& speedup);
Json to_json(const std::vector<ModelSpeedup>& speedups);

}  // namespace kbench
