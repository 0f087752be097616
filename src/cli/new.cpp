#include <iostream>

#include "base/embedded.h"
#include "base/files.h"
#include "cli/commands.h"

namespace kbench {
namespace {

std::string example(const std::string& name) {
  Names known;
  for (const std::string& path : embedded_paths("kernels/examples/")) known.push_back(Path(path).stem());
  const auto index = find_name(known, name);
  if (!index) throw UsageError(unknown_name("example", name, known));
  return std::string(embedded_file(concat("kernels/examples/", known[*index], ".cu")));
}

std::string kernel_starter(const Family& family) {
  return std::string(embedded_file(concat("kernels/", family.name, "/starter.cu")));
}

std::string family_starter(const std::string& name, const Families& families) {
  if (lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw UsageError("a family's name takes letters, digits and _, not '", printable(name), "'");
  }
  if (find_name(names_of(families), name) || lower(name) == "all") {
    throw UsageError("the name ", name, " is taken; for a kernel of a built-in family, use --kernel");
  }
  return replace_all(example("rmsnorm"), "rmsnorm", name);
}

}  // namespace

int new_command(const Options& options, const Platform& platform) {
  const NewOptions& wanted = options.starter;
  if (std::ranges::count(Names{wanted.kernel, wanted.family, wanted.example}, "") != 2) {
    throw UsageError(
        "give one of --kernel NAME for a kernel of a built-in family, --family NAME for a new operation, ",
        "and --example NAME");
  }
  const std::string text = !wanted.family.empty() ? family_starter(wanted.family, platform.families)
                           : !wanted.example.empty()
                               ? example(wanted.example)
                               : kernel_starter(find_family(platform.families, wanted.kernel));
  if (options.output == "-") {
    write_output("-", text);
    return kExitOk;
  }
  if (std::filesystem::exists(options.output) && !wanted.force)
    throw UsageError(options.output, " exists: add --force to replace it");
  write_output(options.output,
               replace_all(text, "this_file.cu", shell_quote(Path(options.output).filename().string())));
  std::cerr << "Wrote " << options.output << ". Check and time it with: kbench --artifact "
            << shell_quote(options.output) << '\n';
  return kExitOk;
}

}  // namespace kbench
