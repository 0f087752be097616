#include "python/package.h"

#include "base/process.h"

namespace kbench {
namespace {

Path find_bootstrap() {
  const Path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  // In a build folder, under an installation prefix, and in a wheel.
  for (const char* package : {"python/kbench", "../lib/kbench/python/kbench", ".."}) {
    const Path script = (folder / package / "_bootstrap.py").lexically_normal();
    if (std::filesystem::exists(script)) return script;
  }
  throw UsageError("kbench's Python package is not beside ", folder.string(),
                   ": install kbench with pip, cmake --install or its .deb");
}

std::string choose_interpreter(const std::string& python) {
  // The command that pip installs names its own environment this way.
  const std::string chosen = python.empty() ? environment_variable("KBENCH_PYTHON") : python;
  if (chosen.empty()) return "python3";
  std::error_code ignored;
  return std::filesystem::is_directory(chosen, ignored) ? chosen + "/bin/python" : chosen;
}

}  // namespace

Names python_command(const std::string& python, const std::string& module) {
  return {choose_interpreter(python), find_bootstrap(), module};
}

UsageError python_not_found(const UsageError& cause) {
  return UsageError(cause.what(), ": install Python 3.10 or later with PyTorch, or name one with --python");
}

}  // namespace kbench
