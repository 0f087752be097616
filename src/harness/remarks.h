// What a row says beside its verdict and its times.
#pragma once

#include "harness/bench.h"
#include "harness/floor.h"

namespace kbench {

// The sides' own details, the family's figures about the kernel's results, and how far those are from the
// baseline's.
void describe_sides(Bench& bench, Row& row);

// A timed row's work and floor, and warnings about its times.
void add_work(const Problem& problem, const Floor& floor, Row& row);

// From the spans of one call, in order.
void add_breakdown(const std::vector<KernelSpan>& spans, SideReport& report);
// Of a row whose baseline is its problem's reference.
void note_borrowed_kernels(Row& row);
void warn_of_spills(Row& row);

}  // namespace kbench
