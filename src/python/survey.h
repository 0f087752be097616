// Questions that Python answers in a process of its own, so that the parent never loads it.
#pragma once

#include "base/files.h"
#include "base/json.h"

namespace kbench {

// `python` is --python, or empty for the python3 on PATH. `question` names a function of survey.py. Throws
// UsageError, which says what to install where Python is missing.
Json ask_python(const std::string& python, const std::string& question, Json arguments = Json::object());

// Python source that runs the `main` of an embedded module on these paths.
std::string bootstrap_source(const std::string& module, const Names& paths);

}  // namespace kbench
