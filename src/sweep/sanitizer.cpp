#include "sweep/sanitizer.h"

#include <sstream>

#include "loaders/toolkit.h"

namespace kbench {
namespace {

constexpr std::string_view kPrefix = "=========";

bool is_frame(const std::string& line) {
  return line.starts_with("Saved host backtrace") || line.starts_with("Host Frame");
}

}  // namespace

Sanitizer::Sanitizer(std::string tool)
    : tool_(std::move(tool)), program_(find_toolkit_program("compute-sanitizer")) {}

Names Sanitizer::command() const {
  // A failed API call, such as a probe for a feature, is for its caller to handle.
  // With core dumps on, it prints a line of its own in place of a finding.
  Names words{"env",
              "-u",
              "CUDA_COREDUMP_FILE",
              "-u",
              "CUDA_ENABLE_COREDUMP_ON_EXCEPTION",
              "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
              program_,
              "--tool",
              tool_,
              "--log-file",
              folder_.path() / "log",
              "--report-api-errors",
              "no",
              "--show-backtrace",
              "device",
              "--print-limit",
              "10"};
  // So that a stray access cannot land in the next allocation.
  if (tool_ == "memcheck") words.insert(words.end(), {"--padding", "4096"});
  // kbench's own kernels would only slow these two down. initcheck must see them write.
  if (tool_ == "racecheck" || tool_ == "synccheck")
    words.insert(words.end(), {"--kernel-name-exclude", "kns=6kbench3gpu"});
  return words;
}

std::string first_finding(const std::string& log) {
  constexpr size_t kMaxLines = 16;  // the kernel is the last frame, after all that was inlined into it
  Names finding;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(kPrefix)) continue;
    line = trim(line.substr(kPrefix.size()));
    if (line.empty() || is_frame(line) || finding.size() == kMaxLines ||
        line.find(" SUMMARY: ") != std::string::npos) {
      if (!finding.empty()) break;
    } else if (line != "COMPUTE-SANITIZER" && !line.starts_with("Target application returned") &&
               !line.starts_with("Error: process didn't terminate successfully")) {
      finding.push_back(printable(line, 400));
    }
  }
  return join(finding, "; ");
}

void Sanitizer::add_findings(Row& row) const {
  const std::string finding = first_finding(read_file(folder_.path() / "log", size_t{1} << 30));
  if (finding.empty() || row.status == Status::unsupported) return;
  const bool cannot_run = finding.find("not supported") != std::string::npos ||
                          finding.find("Internal Sanitizer Error") != std::string::npos;
  row = {row.spec, cannot_run ? Status::unsupported : Status::wrong,
         concat(row.spec.impl, ": ", tool_, ": ", finding)};
}

}  // namespace kbench
