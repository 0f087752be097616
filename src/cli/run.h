#pragma once

#include "report/row_details.h"
#include "runner/workers.h"

namespace kbench {

// One sweep, from opening its devices to writing its outputs.
class Run {
 public:
  // Opens the devices. Throws NoDevice.
  Run(const RunOptions& options, Names command, const Platform& platform, Workers& workers);

  // Returns the exit status. Throws UsageError or NoDevice.
  int carry_out(const NoteFile& note_file);
  const Result& result() const { return result_; }

 private:
  const RunOptions* options_;
  Names command_;
  const Platform* platform_;
  Workers* workers_;
  std::optional<Sweep> sweep_;
  DeviceInfo device_;
  Result result_;
};

// Refuses outputs that cannot be written, and starts to catch interrupts.
void prepare_to_run(const RunOptions& options);

// On standard output, unless a file has taken that.
void print_for_people(const RunOptions& options, const std::function<std::string(Terminal)>& text_for);

}  // namespace kbench
