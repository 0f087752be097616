#pragma once

#include "harness/bench.h"
#include "results/row.h"

namespace kbench {

// Checks and times one case. Whatever goes wrong comes back as the row's status.
Row run_case(
    Device& device, const Family& family, const Case& spec, const Settings& settings,
    const Announce& announce = [](const std::string&) {});

}  // namespace kbench
