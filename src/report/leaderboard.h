// The ranking of several implementations of one kernel against one baseline.
#pragma once

#include "report/row_details.h"
#include "results/row.h"

namespace kbench {

// One implementation, over all its shapes.
struct Candidate {
  std::string impl;
  std::vector<const Row*> rows;
  double speedup = 0;  // the geometric mean
  Interval interval{};
  bool fails_harder_input = false;
  int rank = 0;  // from 1, and the same for those that are tied
};

// Best first. One with a failed row has no place on it.
using Leaderboard = std::vector<Candidate>;

// One for each kernel, baseline, timer and cache that has two implementations or more.
std::vector<Leaderboard> leaderboards_of(const std::vector<Row>& rows);

// Sets details.rank.
void mark_ranks(std::vector<Row>& rows);

std::string title_of(const Leaderboard& leaderboard);
// Such as "winner" and "tied".
Names marks_of(const Candidate& candidate, const Leaderboard& leaderboard);
std::string leaderboard_text(const Leaderboard& leaderboard, Terminal terminal);

}  // namespace kbench
