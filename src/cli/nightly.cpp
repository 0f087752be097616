#include <iostream>

#include "base/embedded.h"
#include "base/interrupt.h"
#include "cli/commands.h"
#include "loaders/variants.h"
#include "nightly/gate.h"
#include "nightly/remeasure.h"
#include "nightly/slurm.h"
#include "nightly/sweep_process.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

bool has_flag(const Names& words, std::string_view flag) {
  return std::ranges::any_of(words,
                             [&](const std::string& word) { return word.substr(0, word.find('=')) == flag; });
}

class Nightly {
 public:
  Nightly(const Options& options, Names command)
      : options_(options), wanted_(options.nightly), command_(std::move(command)), folder_(wanted_.dir) {}

  int run() {
    if (wanted_.step == "shard")
      return run_shard(wanted_.run, wanted_.shards, sweep_command_line(),
                       [&](const Path& part) { remeasure(part); });
    if (wanted_.step == "merge") return merge(wanted_.run);
    const FileDescriptor lock = folder_.lock();
    const CommandResult version = run_command({program(), "--version"});
    if (!version.succeeded) throw UsageError(program(), " --version failed: ", trim(version.output));
    const Path run = folder_.choose_run(
        commit_name(),
        concat(trim(version.output), ", ", wanted_.shards, " shards: ", shell_command(wanted_.sweep_flags)));
    const int status = wanted_.shards > 0 ? run_as_jobs(run) : run_here(run);
    if (!read_verdict(run) && (wanted_.shards > 0 || fs::exists(run / "result.json.journal")))
      std::cerr << "nightly: the same command resumes this night; to start it again instead, delete "
                << run.string() << '\n';
    return status;
  }

 private:
  static std::string self() { return fs::canonical("/proc/self/exe"); }
  std::string program() const { return wanted_.kbench.empty() ? self() : wanted_.kbench; }

  Names sweep_command_line() const {
    Names words = wanted_.sweep_flags;
    words.insert(words.begin(), program());
    // The gate needs a time for every variant. Another kbench may not have this flag.
    if (wanted_.kbench.empty() && has_flag(words, "--define") && !has_flag(words, "--drop-slow-above"))
      words.insert(words.end(), {"--drop-slow-above", concat(kMaxVariants)});
    return words;
  }

  std::string commit_name() const {
    if (!wanted_.commit.empty()) return wanted_.commit;
    const CommandResult git = run_command({"env", "git", "rev-parse", "--short=12", "HEAD"});
    return git.succeeded ? trim(git.output) : std::string(commit());
  }

  void remeasure(const Path& result_file) const {
    if (!wanted_.accepts) remeasure_doubtful_rows(result_file, folder_, program(), options_.results.rules);
  }

  int run_here(const Path& run) const {
    Names words = sweep_command_line();
    words.insert(words.end(), {"--resume", "--json-out", run / "result.json"});
    const int status = run_sweep(words);
    if (status <= kExitRowFailed) remeasure(run / "result.json");
    const bool is_over = fs::exists(run / "result.json") && !fs::exists(run / "result.json.journal");
    return status <= kExitRowFailed || (status == kExitNoDevice && is_over) ? conclude(run) : status;
  }

  int run_as_jobs(const Path& run) const {
    const auto step = [&](const char* name) {
      Names words{self(), "nightly", "--step", name, "--run", run};
      words.insert(words.end(), command_.begin() + 2, command_.end());
      return words;
    };
    run_on_slurm({run, wanted_.shards, wanted_.sbatch_flags, step("shard"), step("merge")});
    if (const auto verdict = read_verdict(run)) {
      std::cout << read_file(run / "merge.log", kMaxArtifactBytes);
      return *verdict;
    }
    if (const int status = unfinished_status(run, wanted_.shards); status != kExitOk) return status;
    // Only the merge was cancelled, or it failed, and then it says why here.
    return interrupted() ? kExitInterrupted : merge(run);
  }

  int merge(const Path& run) const {
    if (const int status = unfinished_status(run, wanted_.shards); status != kExitOk) return status;
    merge_shards(run, wanted_.shards);
    return conclude(run);
  }

  int conclude(const Path& run) const {
    const int status = judge_night(folder_, run, {options_.results.rules, wanted_.accepts});
    Options report = options_;
    report.results.files = {folder_.runs()};
    report.output = folder_.report();
    report_command(report);
    write_output("-",
                 concat("nightly: ", run.string(), " has verdict ", status, "; see ", report.output, '\n'));
    return status;
  }

  const Options& options_;
  const NightlyOptions& wanted_;
  Names command_;
  NightlyFolder folder_;
};

}  // namespace

int nightly_command(const Options& options, const Names& command) {
  catch_interrupts();
  return Nightly(options, command).run();
}

}  // namespace kbench
