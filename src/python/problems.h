// A PyTorch reference in place of a family.
#pragma once

#include "model/family.h"
#include "python/host.h"

namespace kbench {

// The problems in these files and folders, each with a name of its own. `notes` gets what was skipped. Throws
// UsageError.
Json find_problems(const std::string& python, const Names& paths, Names& notes);

// From one of those. Only a worker's can describe its shapes, since that takes running the reference.
Family problem_family(const PythonHost& python, const Json& problem, bool in_worker);

// From what instance.py's `describe` gives. Throws Unsupported.
Problem problem_from_json(const Json& description);

}  // namespace kbench
