#include "report/problem_scores.h"

#include <algorithm>
#include <map>
#include <set>

namespace kbench {

std::vector<ProblemScore> score_problems(const std::vector<const Row*>& rows) {
  std::map<std::string, std::map<std::string, std::vector<const Row*>>> by_impl_and_problem;
  for (const Row* row : rows) {
    if (row->spec.from_problem && !row->is_dropped())
      by_impl_and_problem[row->spec.impl][row->spec.kernel].push_back(row);
  }
  std::map<std::string, ProblemScore> by_impl;
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& [impl, problems] : by_impl_and_problem) {
    ProblemScore& score = by_impl[problems.size() > 1 ? impl : ""];
    if (problems.size() > 1) score.impl = impl;
    for (const auto& [problem, own] : problems) {
      ++score.solutions;
      if (seen.emplace(score.impl, problem).second) ++score.problems;
      const auto passes = [](const Row* row) { return row->kernelbench_passes == true; };
      if (std::ranges::any_of(own, [](const Row* row) { return row->kernelbench_passes.has_value(); }))
        score.right_by_kernelbench =
            score.right_by_kernelbench.value_or(0) + (std::ranges::all_of(own, passes) ? 1 : 0);
      if (std::ranges::any_of(own, [](const Row* row) { return row->status != Status::ok; })) continue;
      ++score.right;
      Samples speedups;
      for (const Row* row : own) {
        if (row->timing) speedups.push_back(row->timing->speedup());
      }
      if (!speedups.empty() && geometric_mean(speedups) > 1) ++score.faster;
    }
  }
  std::vector<ProblemScore> scores;
  for (const auto& [impl, score] : by_impl) {
    if (score.solutions > 1) scores.push_back(score);
  }
  return scores;
}

}  // namespace kbench
