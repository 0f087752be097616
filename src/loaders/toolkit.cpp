#include "loaders/toolkit.h"

#include <unistd.h>

#include "base/errors.h"
#include "base/process.h"

namespace kbench {

Path find_toolkit_program(const std::string& name) {
  Names folders = split(environment_variable("PATH"), ":");
  if (const Path chosen = environment_variable("CUDACXX"); chosen.has_parent_path())
    folders.insert(folders.begin(), chosen.parent_path());
  if (const std::string home = environment_variable("CUDA_HOME"); !home.empty())
    folders.push_back(home + "/bin");
  folders.emplace_back("/usr/local/cuda/bin");
  for (const std::string& folder : folders) {
    if (Path program = Path(folder) / name; access(program.c_str(), X_OK) == 0) return program;
  }
  throw UsageError(name,
                   " was not found: install the CUDA Toolkit (https://developer.nvidia.com/cuda-downloads), ",
                   "or set CUDACXX");
}

Path find_nvcc() {
  const std::string chosen = environment_variable("CUDACXX");
  return chosen.empty() ? find_toolkit_program("nvcc") : Path(chosen);
}

std::string nvcc_release(const Path& nvcc) {
  const CommandResult version = run_command({nvcc, "--version"});
  const size_t start = version.output.find("release");
  if (!version.succeeded || start == std::string::npos)
    throw UsageError(nvcc.string(), " --version names no release");
  return version.output.substr(start, version.output.find('\n', start) - start);
}

}  // namespace kbench
