#pragma once

#include "nightly/folder.h"

namespace kbench {

// Runs again, with `program`, each row of a result file that took longer than its reference, and keeps the
// fastest measurement. Call it on the machine that swept.
void remeasure_doubtful_rows(const Path& result_file, const NightlyFolder& folder, const std::string& program,
                             const CompareRules& rules);

}  // namespace kbench
