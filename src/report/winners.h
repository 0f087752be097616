#pragma once

#include "results/row.h"

namespace kbench {

// Among the rows of each --define sweep on one shape, sets details.winner on the one with the best speedup.
void mark_winners(std::vector<Row>& rows);

}  // namespace kbench
