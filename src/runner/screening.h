// Which variants of a large --define sweep may be dropped early, and which must be run in full after all.
#pragma once

#include <map>

#include "results/row.h"

namespace kbench {

class Screening {
 public:
  // It applies to the sources that have more variants in `cases` than `above`.
  Screening(const std::vector<Case>& cases, size_t above);

  // 0 where the case is to be run in full.
  double speedup_to_beat(const Case& spec) const;

  // Returns false for a dropped row, which is held back.
  bool note(const Row& row);

  // The dropped cases of one variant that could still win: over all shapes, or because the variant that it
  // lost to has failed since. Empty when there is none.
  std::vector<Case> next_contender();

  // Those that stay dropped.
  std::vector<Row> dropped_rows() const;

 private:
  struct Variant {
    std::vector<Case> cases;
    std::map<std::string, double> speedups{};  // by shape; for a dropped row, the most that it could be
    std::map<std::string, Row> dropped{};
    bool is_flawed = false;  // it failed a row or a harder input
    bool runs_in_full = false;

    // The leaderboard's order.
    std::pair<size_t, double> standing() const;
  };
  using Contest = std::map<std::string, Variant>;

  std::map<Names, Contest> contests_;
};

}  // namespace kbench
