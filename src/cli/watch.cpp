// --watch: the same run after every save, from workers that have already opened the device.
#include <iostream>
#include <thread>

#include "base/interrupt.h"
#include "cli/commands.h"
#include "cli/run.h"

namespace kbench {
namespace {

// Polls, since editors replace a file in many ways, and a network file system sends no events.
class WatchedFiles {
 public:
  // Takes every file as it is now to be the one that the coming run reads.
  void start_run() {
    for (auto& [file, time] : times_) time = time_of(file);
  }

  void add(const Path& file, FileTime unread_at) {
    times_.try_emplace(file, was_written_since(file, unread_at) ? unread_at : time_of(file));
  }

  // Returns the file that was saved, or nothing after an interrupt.
  std::optional<Path> wait_for_save() const {
    constexpr std::chrono::milliseconds kInterval{40};
    while (!interrupted()) {
      for (const auto& [file, time] : times_) {
        FileTime latest = time_of(file);
        if (latest == time) continue;
        // A save may take several writes.
        do std::this_thread::sleep_for(kInterval);
        while (std::exchange(latest, time_of(file)) != latest && !interrupted());
        return file;
      }
      std::this_thread::sleep_for(kInterval);
    }
    return std::nullopt;
  }

 private:
  static FileTime time_of(const Path& file) {
    std::error_code missing;
    return std::filesystem::last_write_time(file, missing);
  }

  std::map<Path, FileTime> times_;
};

Names files_named_by(const RunOptions& options) {
  Names files = options.problems;
  files.insert(files.end(), options.settings.input_files.begin(), options.settings.input_files.end());
  if (!options.selection.table_path.empty()) files.push_back(options.selection.table_path);
  for (const std::string& path : options.artifacts.paths)
    files.push_back(parse_artifact_path(options.artifacts, path).file);
  return files;
}

// Prints how each row has moved since it last ran, and makes `latest` the rows to hold the next run against.
void show_change(const Result& now, std::optional<Result>& latest, const RunOptions& options) {
  if (latest && !options.quiet) {
    const Changes changes = compare_results(*latest, now, {.across_cards = true});
    print_for_people(options, [&](Terminal terminal) {
      return "\nSince the last run:\n" + changed_rows_table(changes, terminal.colour);
    });
  }
  const std::optional<Result> earlier = std::exchange(latest, now);
  if (!earlier) return;
  // A broken save must not cost a row the time that its next one is held against.
  std::map<Names, const Row*> timed;
  for (const Row& row : earlier->rows) {
    if (row.timing) timed[row.spec.identity()] = &row;
  }
  for (Row& row : latest->rows) {
    if (!row.timing && timed.contains(row.spec.identity())) row = *timed[row.spec.identity()];
  }
}

}  // namespace

int watch_command(const RunOptions& options, const Names& command, const Platform& platform) {
  prepare_to_run(options);
  Workers workers(options);
  WatchedFiles files;
  for (const std::string& file : files_named_by(options))
    files.add(std::filesystem::absolute(file).lexically_normal(), FileTime::clock::now());
  std::optional<Result> latest;
  for (bool is_first = true; !interrupted(); is_first = false) {
    Run run(options, command, platform, workers);
    if (!is_first) {
      std::cerr << "\nWatching for a save. Ctrl-C ends.\n";
      const auto saved = files.wait_for_save();
      if (!saved) break;
      std::cerr << '\n'
                << saved->lexically_proximate(std::filesystem::current_path()).string() << " was saved.\n";
    }
    files.start_run();
    try {
      run.carry_out([&](const Path& file, FileTime unread_at) { files.add(file, unread_at); });
      if (run.result().complete) show_change(run.result(), latest, options);
    } catch (const UsageError& error) {
      if (!interrupted()) std::cerr << "kbench: " << error.what() << '\n';
    }
  }
  return kExitInterrupted;
}

}  // namespace kbench
