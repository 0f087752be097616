#include "nightly/slurm.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/interrupt.h"
#include "base/process.h"
#include "nightly/sweep_process.h"
#include "report/merge.h"
#include "results/result_file.h"
#include "results/result_json.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

// None ends in .json, so that the report does not count a night twice.
Path shard_file(const Path& run, const std::string& shard, const char* suffix) {
  return run / concat("shard-", shard, suffix);
}

// sbatch's own output, which with --parsable is the job's id and perhaps its cluster.
std::string submit(Names flags, const Names& command) {
  flags.insert(flags.begin(), {"sbatch", "--parsable", "--wrap=exec " + shell_command(command)});
  const TemporaryFolder folder;
  const FileDescriptor output(open((folder.path() / "id").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  Process("sbatch", flags, {{output.get(), STDOUT_FILENO}}).wait_passing_interrupts();
  const Names words = split(read_file(folder.path() / "id", 4096), ";\n");
  return words.empty() ? "" : words.front();
}

}  // namespace

Names flags_for_merge(const Names& array_flags) {
  const Names names{"--account", "--partition", "--qos", "--time", "--reservation", "-A", "-p", "-q", "-t"};
  Names kept;
  for (size_t i = 0; i < array_flags.size(); ++i) {
    const std::string& flag = array_flags[i];
    const std::string name = flag.substr(0, flag.starts_with("--") ? flag.find('=') : 2);
    if (!contains(names, name)) continue;
    kept.push_back(flag);
    if (flag == name && i + 1 < array_flags.size()) kept.push_back(array_flags[++i]);
  }
  return kept;
}

void run_on_slurm(const SlurmNight& night) {
  const std::string logs = replace_all(night.run.string(), "%", "%%");
  Names array_flags{"--job-name=kbench", concat("--array=1-", night.shards),
                    concat("--output=", logs, "/shard-%a.log")};
  array_flags.insert(array_flags.end(), night.sbatch_flags.begin(), night.sbatch_flags.end());
  fs::remove(night.run / "merge.log");
  for (int shard = 1; shard <= night.shards; ++shard)
    fs::remove(shard_file(night.run, concat(shard), ".status"));
  const std::string array = submit(array_flags, night.shard_command);
  if (array.empty()) throw UsageError("sbatch refused the job array");

  Names merge_flags{"--job-name=kbench-merge", "--dependency=afterany:" + array,
                    concat("--output=", logs, "/merge.log"), "--wait"};
  const Names shared = flags_for_merge(night.sbatch_flags);
  merge_flags.insert(merge_flags.end(), shared.begin(), shared.end());
  const std::string merge = submit(merge_flags, night.merge_command);
  Process("scancel", split(concat("scancel --quiet ", merge, ' ', array), " "), {}).wait();
  if (merge.empty() && !interrupted()) throw UsageError("sbatch refused the merge");
}

int run_shard(const Path& run, int shards, Names sweep, const std::function<void(const Path&)>& remeasure) {
  const std::string shard = environment_variable("SLURM_ARRAY_TASK_ID");
  // A journal that is named is kept, so a finished shard need not run again when the night resumes.
  sweep.insert(sweep.end(),
               {"--shard", concat(shard, '/', shards), "--resume", "--journal",
                shard_file(run, shard, ".part.journal"), "--json-out", shard_file(run, shard, ".part")});
  const int status = run_sweep(sweep);
  if (status <= kExitRowFailed) remeasure(shard_file(run, shard, ".part"));
  write_output(shard_file(run, shard, ".status"), concat(status, '\n'));
  return status;
}

int unfinished_status(const Path& run, int shards) {
  int worst = kExitOk;
  for (int shard = 1; shard <= shards; ++shard) {
    const Path status_file = shard_file(run, concat(shard), ".status");
    const Path part = shard_file(run, concat(shard), ".part");
    const int status = fs::exists(status_file) ? std::stoi(read_file(status_file, 16)) : kExitInterrupted;
    // Some shards may have no row that can run, and the night still be good.
    if (status <= kExitRowFailed ||
        (status == kExitNoDevice && fs::exists(part) && read_result(part).complete))
      continue;
    std::cerr << "nightly: shard " << shard << " did not finish; see "
              << shard_file(run, concat(shard), ".log").string() << '\n';
    worst = worst == kExitOk ? status : std::min(worst, status);
  }
  return worst;
}

void merge_shards(const Path& run, int shards) {
  std::vector<NamedResult> parts;
  for (int shard = 1; shard <= shards; ++shard) {
    const Path part = shard_file(run, concat(shard), ".part");
    parts.push_back({part, read_result(part)});
  }
  write_output(run / "result.json", result_text(merge_results(std::move(parts)).result));
  for (int shard = 1; shard <= shards; ++shard) fs::remove(shard_file(run, concat(shard), ".part.journal"));
}

}  // namespace kbench
