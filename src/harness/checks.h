// The checks. Each sets up the values that it needs, so any can run without the others, and throws
// CheckFailure or adds to the row.
#pragma once

#include "harness/timing.h"

namespace kbench {

struct DirectCheck {
  const char* name;
  void (*run)(Bench& bench, Row& row);
};

struct TimedPathCheck {
  const char* name;
  void (*run)(Bench& bench, const TimedPath& path, Row& row);
};

// One call on the family's own values.
void check_first_call(Bench& bench, Row& row);
// Again with large finite poison, where a NaN would not show.
void check_finite_poison(Bench& bench, Row& row);
// A second call, on the state that the first one left.
void check_second_call(Bench& bench, Row& row);
// A call in which no temporary can be left over in a tensor that the kernel allocates.
void check_own_allocations(Bench& bench, Row& row);
void check_harder_inputs(Bench& bench, Row& row);
// Calls with each tensor's end against an unmapped page, and then with its start.
void check_guard_pages(Bench& bench, Row& row);

// The timed regions on the values that were timed, where those are not the family's.
void check_timed_values(Bench& bench, const TimedPath& path, Row& row);
// The timed regions, on every copy, with new values at the same addresses.
void check_new_values(Bench& bench, const TimedPath& path, Row& row);
// New values while the outputs hold the results of the old ones.
void check_old_results(Bench& bench, const TimedPath& path, Row& row);
// Other values in the weights that change from call to call in real use, as an expert routing does.
void check_changed_weights(Bench& bench, const TimedPath& path, Row& row);
// A region moves the state on as far as its calls do one by one.
void check_every_call_counts(Bench& bench, const TimedPath& path, Row& row);
// A call on values that the kernel has just seen takes as long as one on new values.
void check_repeats_take_as_long(Bench& bench, const TimedPath& path, Row& row);

inline constexpr std::array kChecksBeforeTiming{DirectCheck{"the first call", check_first_call},
                                                DirectCheck{"finite poison", check_finite_poison},
                                                DirectCheck{"a second call", check_second_call}};

inline constexpr std::array kChecksOfTheTimedPath{
    TimedPathCheck{"the timed values", check_timed_values},
    TimedPathCheck{"new values", check_new_values},
    TimedPathCheck{"old results", check_old_results},
    TimedPathCheck{"changed weights", check_changed_weights},
    TimedPathCheck{"every call", check_every_call_counts},
    TimedPathCheck{"repeated calls", check_repeats_take_as_long}};

inline constexpr std::array kChecksAfterTiming{DirectCheck{"its own allocations", check_own_allocations},
                                               DirectCheck{"harder inputs", check_harder_inputs},
                                               DirectCheck{"guard pages", check_guard_pages}};

// What a row says of one side.
inline SideReport& report_of(Row& row, Bench& bench, const Side& side) {
  return &side == &bench.kernel() ? row.kernel_side : row.baseline_side;
}

// Adds a passed check's figures.
inline void note(SideReport& report, const Verified& verified) {
  report.error = worst_of(report.error.value_or(verified.error), verified.error);
  report.bits_repeat = report.bits_repeat.value_or(true) && verified.copies_agree;
}

// Runs `work`, and says in front of a failure how it came about. A stray write speaks for itself.
template <class Work>
auto explaining(std::string_view circumstances, const Work& work) {
  try {
    return work();
  } catch (const StrayWrite&) {
    throw;
  } catch (const CheckFailure& failure) {
    throw CheckFailure(circumstances, ": ", failure.what());
  }
}

}  // namespace kbench
