#pragma once

#include "results/row.h"

namespace kbench {

// A solution is right when all its rows are ok, and faster when their mean speedup is over 1.
struct ProblemScore {
  std::string impl;  // empty for the solutions that each have one problem
  int problems = 0;
  int solutions = 0;  // more than `problems` where one has several
  int right = 0;
  int faster = 0;
  std::optional<int> right_by_kernelbench{};  // where any row has that verdict
};

// None for fewer than two solutions.
std::vector<ProblemScore> score_problems(const std::vector<const Row*>& rows);

}  // namespace kbench
