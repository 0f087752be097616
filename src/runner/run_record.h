#pragma once

#include "runner/catalogue.h"
#include "sweep/journal.h"

namespace kbench {

// Of a run that starts now.
Environment describe_environment(const Names& command);

// Which of a sweep's rows are this run's, which of those are done, and their journal.
class RunRecord {
 public:
  RunRecord(const RunOptions& options, const Names& command, const DeviceInfo& device,
            const Catalogue& catalogue, const std::vector<Case>& sweep);

  std::vector<Case> remaining() const;
  const std::vector<Case>& cases() const { return cases_; }
  void add(const Row& row);
  void add_file(const Path& file, FileTime unread_at);
  // The rows so far, in the sweep's order.
  Result result() const;
  // Call once a complete result is safely written.
  void tidy() const;

 private:
  Result header_;
  std::vector<Case> cases_;
  std::map<Names, Row> done_;
  std::optional<Journal> journal_;
  bool keeps_journal_;
};

}  // namespace kbench
