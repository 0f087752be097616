#include "runner/run_options.h"

#include "base/files.h"

namespace kbench {

std::string RunOptions::journal_path() const {
  if (!journal.empty()) return journal;
  std::error_code ignored;
  const bool is_file = !json_out.empty() && json_out != "-" && !json_out.starts_with("/dev/") &&
                       !names_descriptor(json_out) && !std::filesystem::is_other(json_out, ignored);
  return is_file ? json_out + ".journal" : "";
}

int parse_gpu_ordinal(const std::string& text) {
  return static_cast<int>(std::get<int64_t>(size_dim("--device", {}, 0, 1023).parse(text)));
}

}  // namespace kbench
