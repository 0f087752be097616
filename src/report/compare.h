#pragma once

#include "report/verdict.h"

namespace kbench {

// The detail that counts how often a nightly has measured a row again.
constexpr const char* kRemeasured = "remeasured";

struct Change {
  Case spec;
  Judgement judgement;
  std::optional<Reading> before{};
  std::optional<Reading> after{};
};

struct CompareRules {
  double threshold = 0.05;
  bool across_cards = false;
  bool strict = false;  // a suspect row fails too
};

struct Changes {
  CompareRules rules;
  std::vector<Change> rows{};  // one for each of either result, regressions first
  Names differences{};         // between the runs themselves

  bool fail() const;
};

class DifferentCards : public UsageError {
 public:
  using UsageError::UsageError;
};

// Throws DifferentCards when a row ran on two kinds of GPU, unless that is allowed.
Changes compare_results(const Result& before, const Result& after, const CompareRules& rules);
// "driver: 570.1, then 580.2"
Names differences_between(const Result& before, const Result& after);

// The rows alone, and then with what differs between the runs and a summary.
std::string changed_rows_table(const Changes& changes, bool colour);
std::string changes_table(const Changes& changes, bool colour);
std::string changes_markdown(const Changes& changes);
std::string changes_json(const Changes& changes);

}  // namespace kbench
