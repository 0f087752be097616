// The subcommands that read result files.
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>
#include <iostream>
#include <thread>

#include "cli/commands.h"
#include "report/compare.h"
#include "report/dashboard.h"
#include "report/export.h"
#include "report/merge.h"
#include "report/text_table.h"
#include "results/result_file.h"
#include "results/result_json.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kMaxReaders = 8;  // each holds a whole file

// A stray or damaged file must not cost a year's history its page, so it is only reported.
void add_folder(const Path& folder, Dashboard& dashboard) {
  std::vector<Path> paths;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".json" && !entry.is_symlink() && entry.is_regular_file())
      paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  // Files are read several at a time, and added in order.
  const size_t most_readers = std::clamp(std::thread::hardware_concurrency(), 1U, kMaxReaders);
  std::deque<std::future<std::optional<Result>>> readers;
  for (auto unread = paths.begin(); unread != paths.end() || !readers.empty(); readers.pop_front()) {
    while (unread != paths.end() && readers.size() < most_readers)
      readers.push_back(std::async(std::launch::async | std::launch::deferred, read_if_result, *unread++));
    try {
      if (auto result = readers.front().get()) dashboard.add(std::move(*result));
    } catch (const UsageError& error) {
      std::cerr << "warning: left out " << error.what() << '\n';
    }
  }
}

}  // namespace

int compare_command(const Options& options) {
  const ResultOptions& wanted = options.results;
  const Names formats{"table", "markdown", "json"};
  const std::string format = wanted.format.empty() ? "table" : lower(wanted.format);
  if (!contains(formats, format)) throw UsageError(unknown_name("format", format, formats));
  for (const std::string& output : {options.output, wanted.json_out}) refuse_to_replace(output, wanted.files);
  Changes changes;
  try {
    changes = compare_results(read_result(wanted.files.at(0)), read_result(wanted.files.at(1)), wanted.rules);
  } catch (const DifferentCards& error) {
    throw UsageError(error.what(), ": add --allow-different-cards to compare them anyway");
  }
  if (!wanted.json_out.empty()) write_output(wanted.json_out, changes_json(changes));
  if (wanted.json_out != options.output) {
    write_output(options.output,
                 format == "json" ? changes_json(changes)
                 : format == "markdown"
                     ? changes_markdown(changes)
                     : changes_table(changes, options.output == "-" && wants_colour(STDOUT_FILENO)));
  }
  return changes.fail() ? kExitRegression : kExitOk;
}

int report_command(const Options& options) {
  refuse_to_replace(options.output, options.results.files);
  require_writable(options.output);
  Dashboard dashboard;
  for (const std::string& path : options.results.files) {
    if (fs::is_directory(path)) {
      add_folder(path, dashboard);
    } else {
      dashboard.add(read_result(path));
    }
  }
  if (dashboard.empty()) throw UsageError("there are no results in ", join(options.results.files, ", "));
  write_output(options.output, dashboard.html(options.results.rules.threshold));
  return kExitOk;
}

int export_command(const Options& options) {
  const auto format = parse_enum<ExportFormat>(options.results.format);
  refuse_to_replace(options.output, options.results.files);
  write_output(options.output, export_result(read_result(options.results.files.at(0)), format));
  return kExitOk;
}

int merge_command(const Options& options) {
  refuse_to_replace(options.output, options.results.files);
  std::vector<NamedResult> parts;
  for (const std::string& path : options.results.files) parts.push_back({path, read_result(path)});
  const Merged merged = merge_results(std::move(parts));
  if (!merged.gaps.empty()) {
    if (!options.results.allow_incomplete)
      throw UsageError(join(merged.gaps, "; "), ": add --allow-incomplete to merge what there is");
    std::cerr << "warning: " << join(merged.gaps, "; ") << '\n';
  }
  write_output(options.output, result_text(merged.result));
  return kExitOk;
}

}  // namespace kbench
