#include "core/toolkit.h"

#include <unistd.h>

#include "core/errors.h"
#include "core/process.h"

namespace kbench {

Path find_nvcc() {
  if (std::string chosen = environment_variable("CUDACXX"); !chosen.empty()) return chosen;
  Names folders = split(environment_variable("PATH"), ":");
  if (const std::string home = environment_variable("CUDA_HOME"); !home.empty())
    folders.push_back(home + "/bin");
  folders.emplace_back("/usr/local/cuda/bin");
  for (const std::string& folder : folders) {
    if (Path nvcc = Path(folder) / "nvcc"; access(nvcc.c_str(), X_OK) == 0) return nvcc;
  }
  throw UsageError(
      "nvcc was not found: install the CUDA Toolkit (https://developer.nvidia.com/cuda-downloads), ",
      "or set CUDACXX");
}

std::string nvcc_release(const Path& nvcc) {
  const CommandResult version = run_command({nvcc, "--version"});
  const size_t start = version.output.find("release");
  if (!version.succeeded || start == std::string::npos)
    throw UsageError(nvcc.string(), " --version names no release");
  return version.output.substr(start, version.output.find('\n', start) - start);
}

}  // namespace kbench
