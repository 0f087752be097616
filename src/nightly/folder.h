// A nightly's folder:
//   runs/<date>-<commit>/   sweep, result.json, compare.md, and verdict once the night is over
//   references.json         what each row is held against
//   last-good               the latest night that was timed and exited with 0
//   report.html, lock
#pragma once

#include "nightly/references.h"

namespace kbench {

class NightlyFolder {
 public:
  explicit NightlyFolder(Path root) : root_(std::move(root)) {}

  Path runs() const { return root_ / "runs"; }
  Path report() const { return root_ / "report.html"; }

  // For as long as the descriptor is open. Throws UsageError while another nightly has it.
  FileDescriptor lock() const;
  // That of a night which the same `sweep` left unfinished today, or else a new one.
  Path choose_run(const std::string& commit, const std::string& sweep) const;

  // Those of the last good night, in a folder that has none yet. Throws UsageError.
  References read_references() const;
  void write_references(const References& references) const { references.write(root_ / "references.json"); }
  void mark_last_good(const Path& run) const {
    write_output(root_ / "last-good", run.filename().string() + '\n');
  }

 private:
  Path root_;
};

// Empty while the night is not over.
std::optional<int> read_verdict(const Path& run);
void write_verdict(const Path& run, int exit_status);

}  // namespace kbench
