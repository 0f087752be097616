#pragma once

#include "nightly/folder.h"

namespace kbench {

struct GateRules {
  CompareRules compare;
  bool accepts = false;
};

// Holds the result in `run` against the references, moves those, and notes the outcome in the result. Returns
// the night's exit status. The comparison goes to standard output, as Markdown.
int judge_night(const NightlyFolder& folder, const Path& run, const GateRules& rules);

}  // namespace kbench
