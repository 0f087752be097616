// The command line, parsed but not yet checked against families, files or devices.
#pragma once

#include "inputs/selection.h"
#include "loaders/artifacts.h"
#include "report/compare.h"

namespace kbench {

struct RunOptions {
  Selection selection;
  ArtifactOptions artifacts;
  Names problems;
  std::string python;
  Names impls;
  Names baselines;
  Names timers;
  Names caches;
  std::string device = "0";
  std::string json_out;
  std::string html_out;
  std::string journal;
  bool resume = false;
  std::optional<Shard> shard;
  double timeout_s = 300;
  bool quiet = false;
  bool explain = false;
  bool shrink = false;
  Settings settings;

  bool on_cpu() const { return lower(device) == "cpu"; }
  // --journal, or else beside --json-out when that is a file. Empty for none.
  std::string journal_path() const;
};

struct NewOptions {
  std::string kernel;
  std::string family;
  std::string example;
  std::string problem;
  bool force = false;
};

// Of compare, report, export and merge.
struct ResultOptions {
  Names files;
  std::string format;
  std::string json_out;
  CompareRules rules;
  bool allow_incomplete = false;
};

struct NightlyOptions {
  std::string dir = "out/nightly";
  std::string kbench;
  std::string commit;
  bool accepts = false;
  int shards = 0;  // 0 without Slurm
  Names sbatch_flags;
  Names sweep_flags;
  // What one of its own Slurm jobs is to do.
  std::string step;
  std::string run;
};

struct Options {
  std::string subcommand;  // empty for a run
  RunOptions run;
  NewOptions starter;
  ResultOptions results;
  NightlyOptions nightly;
  std::string output = "-";
};

// Empty after printing help or the version. Throws UsageError.
std::optional<Options> parse_options(const Names& command);

}  // namespace kbench
