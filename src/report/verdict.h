// Whether one row changed between two runs.
#pragma once

#include "results/row.h"

namespace kbench {

enum class Verdict { failed, missing, slower, faster, inconclusive, same, fixed, added, untimed };

template <>
struct EnumNames<Verdict> {
  static constexpr auto kWhat = "verdict";
  static constexpr std::array kNames{"failed", "missing", "slower", "faster", "inconclusive",
                                     "same",   "fixed",   "added",  "untimed"};
};

// In place of a verdict, for a regression that a nightly was told to accept.
constexpr const char* kAccepted = "accepted";

constexpr bool is_regression(Verdict verdict) { return verdict <= Verdict::slower; }

// A figure, and the middle and half the width of the 95% interval of its logarithm.
struct Estimate {
  double value = 0;
  double log_centre = 0;
  double margin = 0;
};

// All that judging needs of a row. It is small, so that years of them fit in memory.
struct Reading {
  explicit Reading(const Row& row);

  bool is_timed() const { return kernel.value > 0; }

  Status status;
  // Of each dimension, the hashes of its name and value.
  struct Dimension {
    uint32_t name;
    uint32_t value : 31;
    uint32_t is_default : 1;
  };
  std::vector<Dimension> dims;
  bool has_control;  // false when the baseline is the kernel itself
  Estimate kernel;
  Estimate baseline;
  Estimate speedup;
  // The floor shares no code with either side, so it shows whether the machine has moved.
  double floor_us = 0;
  bool is_power_capped = false;
};

struct Judgement {
  Verdict verdict;
  std::string note{};
  bool is_suspect = false;  // the kernel took longer, but noise or a change of its dimensions may be why

  bool fails(bool strict) const { return is_regression(verdict) || (strict && is_suspect); }
};

// `threshold` is a fraction, such as 0.05. Where `after` is the best of repeated measurements, noise is no
// excuse.
Judgement judge(const Reading& before, const Reading& after, double threshold, bool is_remeasured = false);
// Of a row that was not there before.
Judgement judge_new(const Reading& reading);

// Whether later runs are to be held against `after` in place of `reference`, which is null for a new row. A
// run that is only no worse must be accepted for that, so that small losses add up.
bool moves_reference(const Reading* reference, const Reading& after, double threshold, bool is_accepted);

}  // namespace kbench
