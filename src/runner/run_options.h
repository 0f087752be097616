// What a run is asked to do, not yet checked against families, files or devices.
#pragma once

#include "inputs/selection.h"
#include "loaders/artifacts.h"
#include "results/row.h"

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
  Names passes;
  std::string device = "0";
  std::string json_out;
  std::string html_out;
  std::string journal;
  bool resume = false;
  std::optional<Shard> shard;
  double timeout_s = 300;
  size_t drop_slow_above = 256;  // variants of one source
  bool quiet = false;
  bool explain = false;
  bool shrink = false;
  bool watch = false;
  Settings settings;

  bool on_cpu() const { return lower(device) == "cpu"; }
  // --journal, or else beside --json-out when that is a file. Empty for none.
  std::string journal_path() const;
};

// Throws UsageError.
int parse_gpu_ordinal(const std::string& text);

}  // namespace kbench
