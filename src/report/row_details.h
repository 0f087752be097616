// What the terminal shows of one row beyond its line of the table. Each is empty where the row has no such
// thing.
#pragma once

#include "results/row.h"

namespace kbench {

struct Terminal {
  bool colour = false;
  size_t width = SIZE_MAX;
};

std::string wrong_elements_map(const Row& row);
// Each kernel's total, and then the call's first launches on a timeline.
std::string breakdown_text(const Row& row, Terminal terminal);
// Launches, counters and findings.
std::string explanation_text(const Row& row, Terminal terminal);

}  // namespace kbench
