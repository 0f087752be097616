#include <iostream>

#include "cli/commands.h"
#include "core/embedded.h"
#include "core/files.h"

namespace kbench {
namespace {

std::string starter(const std::string& name) {
  return std::string(embedded_file(concat("src/plugin/starters/", name, ".cu")));
}

std::string family_starter(const std::string& name, const Families& families) {
  if (lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw UsageError("a family's name takes letters, digits and _, not '", printable(name), "'");
  }
  if (find_name(names_of(families), name) || lower(name) == "all") {
    throw UsageError("the name ", name, " is taken; for a kernel of a built-in family, use --kernel");
  }
  return replace_all(starter("new_family"), "rmsnorm", name);
}

}  // namespace

int new_command(const Options& options, const Platform& platform) {
  const NewOptions& wanted = options.starter;
  if (wanted.kernel.empty() == wanted.family.empty()) {
    throw UsageError(
        "give --kernel NAME for a kernel of a built-in family, or --family NAME for a new operation");
  }
  const std::string text = wanted.kernel.empty()
                               ? family_starter(wanted.family, platform.families)
                               : starter(find_family(platform.families, wanted.kernel).name);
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
