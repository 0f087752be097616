#include <iostream>

#include "base/embedded.h"
#include "base/files.h"
#include "cli/commands.h"
#include "python/skeleton.h"

namespace kbench {
namespace {

std::string example(const std::string& name) {
  Names known;
  for (const std::string& path : embedded_paths("kernels/examples/")) known.push_back(Path(path).stem());
  const auto index = find_name(known, name);
  if (!index) throw UsageError(unknown_name("example", name, known));
  return std::string(embedded_file(concat("kernels/examples/", known[*index], ".cu")));
}

std::string kernel_starter(const Family& family, bool in_python) {
  return std::string(
      embedded_file(concat("kernels/", family.name, in_python ? "/starter.py" : "/starter.cu")));
}

std::string family_starter(const std::string& name) {
  if (lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw UsageError("a family's name takes letters, digits and _, not '", printable(name), "'");
  }
  if (lower(name) == "all") throw UsageError("the name all is taken: it selects every family");
  return replace_all(example("rmsnorm"), "rmsnorm", name);
}

std::string starter_text(const Options& options, const Families& families, bool in_python) {
  const auto& [kernel, family, example_name, problem, force] = options.starter;
  if (std::ranges::count(Names{kernel, family, example_name, problem}, "") != 3) {
    throw UsageError(
        "give one of --kernel NAME for a kernel of a built-in family, --family NAME for a new operation, ",
        "--example NAME and --problem FILE");
  }
  if (!kernel.empty()) return kernel_starter(find_family(families, kernel), in_python);
  if (!problem.empty()) return problem_skeleton(options.run.python, problem, in_python);
  if (in_python)
    throw UsageError("a family is written in CUDA C++; in Python, write a reference for --problem");
  return family.empty() ? example(example_name) : family_starter(family);
}

}  // namespace

int new_command(const Options& options, const Platform& platform) {
  const bool in_python = options.output.ends_with(".py");
  if (options.output != "-" && std::filesystem::exists(options.output) && !options.starter.force)
    throw UsageError(options.output, " exists: add --force to replace it");
  refuse_to_replace(options.output, {options.starter.problem});
  const std::string text = starter_text(options, platform.families, in_python);
  if (options.output == "-") {
    write_output("-", text);
    return kExitOk;
  }
  write_output(options.output, replace_all(text, in_python ? "this_file.py" : "this_file.cu",
                                           shell_quote(Path(options.output).filename().string())));
  const std::string& problem = options.starter.problem;
  std::cerr << "Wrote " << options.output << ". Check and time it with: kbench "
            << (problem.empty() ? "" : concat("--problem ", shell_quote(problem), ' ')) << "--artifact "
            << shell_quote(options.output) << '\n';
  return kExitOk;
}

}  // namespace kbench
