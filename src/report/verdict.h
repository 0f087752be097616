// Whether one row changed between two runs.
#pragma once

#include "core/row.h"

namespace kbench {

enum class Verdict { failed, missing, slower, faster, inconclusive, same, fixed, added, untimed };

template <>
struct EnumNames<Verdict> {
  static constexpr auto kWhat = "verdict";
  static constexpr std::array kNames{"failed", "missing", "slower", "faster", "inconclusive",
                                     "same",   "fixed",   "added",  "untimed"};
};

constexpr bool is_regression(Verdict verdict) { return verdict <= Verdict::slower; }

// A median, and half the width of the 95% interval of its logarithm.
struct Estimate {
  double value = 0;
  double margin = 0;
};

// All that judging needs of a row. It is small, so that years of them fit in memory.
struct Reading {
  explicit Reading(const Row& row);

  bool is_timed() const { return kernel.value > 0; }

  Status status;
  uint64_t dims_hash;
  bool has_control;  // false when the baseline is the kernel itself
  Estimate kernel;
  Estimate baseline;
  Estimate speedup;
};

struct Judgement {
  Verdict verdict;
  std::string note{};
};

// `threshold` is a fraction, such as 0.05.
Judgement judge(const Reading& before, const Reading& after, double threshold);

}  // namespace kbench
