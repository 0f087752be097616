// A night as a Slurm job array, with a merge that depends on it.
#pragma once

#include <functional>

#include "base/files.h"
#include "base/text.h"

namespace kbench {

struct SlurmNight {
  Path run;
  int shards = 1;
  Names sbatch_flags;
  Names shard_command;
  Names merge_command;
};

// The merge needs the array's place in the queue and its time limit, but none of its GPUs.
Names flags_for_merge(const Names& array_flags);

// Returns once the merge has ended or been cancelled, or on an interrupt, and leaves no job behind.
void run_on_slurm(const SlurmNight& night);

// In a job of the array: runs its shard of `sweep`, a kbench command, gives the result to `remeasure`, and
// returns the exit status.
int run_shard(const Path& run, int shards, Names sweep, const std::function<void(const Path&)>& remeasure);

// 0 when every shard finished. Otherwise it names those that did not, and returns the exit status that says
// why.
int unfinished_status(const Path& run, int shards);
// Into the run's result.json.
void merge_shards(const Path& run, int shards);

}  // namespace kbench
