// The choice of worker. Rows with no Python share one that is this program. The others get a fresh Python for
// each artifact and problem, so that nothing that one imports, patches, starts or leaks reaches another.
#pragma once

#include "python/fork_server.h"
#include "runner/catalogue.h"
#include "sweep/sweep.h"

namespace kbench {

class Workers {
 public:
  // Where the options name a Python file, PyTorch starts to import now.
  explicit Workers(const RunOptions& options);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // Starts a worker on each device of the options, and returns the first device. Throws NoDevice.
  // They are of the kind that the last run began with, so that the next can begin at once.
  DeviceInfo open_devices(Sweep& sweep);
  // The first device alone, to run rows again under other settings.
  void add_first_device(Sweep& sweep, const Settings& settings) const;

  // As Sweep::run, but in the order that needs the fewest workers. The rows of a broken artifact need none.
  void run(Sweep& sweep, const std::vector<Case>& cases, const Catalogue& catalogue,
           const Sweep::Listener& listener);

 private:
  ForkServer& python();
  WorkerKind python_kind(bool compiles);
  Assignment assign(const Case& spec, const Catalogue& catalogue);

  const RunOptions* options_;
  std::optional<ForkServer> python_;
  WorkerKind first_kind_;
  DeviceInfo device_;
};

// The sanitizer, where the settings ask for one.
MakeTool tool_for(const Settings& settings);

// The row of a case that has a broken side.
std::optional<Row> broken_row(const Case& spec, const Catalogue& catalogue);

}  // namespace kbench
