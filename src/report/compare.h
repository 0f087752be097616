#pragma once

#include "report/verdict.h"

namespace kbench {

struct Change {
  Case spec;
  Judgement judgement;
  std::optional<Reading> before{};
  std::optional<Reading> after{};
};

// One for each row of either result, regressions first. Throws UsageError when a row ran on different
// kinds of card, unless that is allowed.
std::vector<Change> compare_results(const Result& before, const Result& after, double threshold,
                                    bool across_cards);
bool has_regression(const std::vector<Change>& changes);

std::string changes_table(const std::vector<Change>& changes, bool colour);
std::string changes_markdown(const std::vector<Change>& changes);
std::string changes_json(const std::vector<Change>& changes, double threshold);

}  // namespace kbench
