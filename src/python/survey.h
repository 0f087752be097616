// Questions that Python answers in a process of its own, so that the parent never loads it.
#pragma once

#include "base/files.h"
#include "base/json.h"

namespace kbench {

// `python` is as for python_command. `question` names a function of _survey.py. Throws
// UsageError, which says what to install where Python is missing.
Json ask_python(const std::string& python, const std::string& question, Json arguments = Json::object());

}  // namespace kbench
