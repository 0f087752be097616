// The command line, parsed but not yet checked against families, files or devices.
#pragma once

#include "report/compare.h"
#include "runner/run_options.h"

namespace kbench {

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

struct TraceOptions {
  std::string file;
  std::string folder;  // to save its entries in
  bool saves_tensors = false;
};

struct Options {
  std::string subcommand;  // empty for a run
  RunOptions run;
  NewOptions starter;
  ResultOptions results;
  NightlyOptions nightly;
  TraceOptions trace;
  std::string output = "-";
};

// Empty after printing help or the version. Throws UsageError.
std::optional<Options> parse_options(const Names& command);

}  // namespace kbench
