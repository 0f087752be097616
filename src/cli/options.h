// The command line, parsed but not yet checked against families, files or devices.
#pragma once

#include "core/case.h"
#include "plugin/artifacts.h"
#include "shapes/selection.h"

namespace kbench {

struct RunOptions {
  Selection selection;
  ArtifactOptions artifacts;
  Names impls;
  Names baselines;
  Names timers;
  Names caches;
  std::string device = "0";
  std::string json_out;
  double timeout_s = 300;
  bool quiet = false;
  Settings settings;

  bool on_cpu() const { return lower(device) == "cpu"; }
};

struct NewOptions {
  std::string kernel;
  std::string family;
  bool force = false;
};

struct Options {
  std::string subcommand;  // empty for a run
  RunOptions run;
  NewOptions starter;
  std::string output = "-";
};

// Empty after printing help or the version. Throws UsageError.
std::optional<Options> parse_options(const Names& command);

}  // namespace kbench
