#include "runner/workers.h"

#include <algorithm>

#include "cli/commands.h"
#include "sweep/sanitizer.h"

namespace kbench {
namespace {

// Empty for all.
std::vector<int> parse_ordinals(const RunOptions& options) {
  if (options.on_cpu()) return {kCpu};
  std::vector<int> ordinals;
  if (lower(options.device) == "all") return ordinals;
  for (const std::string& text : split(options.device, ",")) {
    ordinals.push_back(parse_gpu_ordinal(text));
    if (std::ranges::count(ordinals, ordinals.back()) > 1)
      throw UsageError("--device names GPU ", text, " twice");
  }
  if (ordinals.empty()) throw UsageError("--device needs a value");
  return ordinals;
}

const Worker& start_on(Sweep& sweep, const RunOptions& options, int ordinal) {
  return sweep.add_worker(
      {{"ordinal", ordinal}, {"settings", to_json(options.settings)}, {"python", options.python}});
}

}  // namespace

DeviceInfo start_workers(Sweep& sweep, const RunOptions& options) {
  const std::vector<int> ordinals = parse_ordinals(options);
  const Worker& first = start_on(sweep, options, ordinals.empty() ? 0 : ordinals.front());
  const DeviceInfo& device = first.device();
  for (int i = 1; i < (ordinals.empty() ? first.devices_present() : std::ssize(ordinals)); ++i) {
    const DeviceInfo& other = start_on(sweep, options, ordinals.empty() ? i : ordinals[i]).device();
    if (options.artifacts.paths.empty() || (other.major == device.major && other.minor == device.minor))
      continue;
    throw UsageError("artifacts are compiled for one kind of card, and ", other.name, " differs from ",
                     device.name);
  }
  return device;
}

void start_one_worker(Sweep& sweep, const RunOptions& options) {
  const std::vector<int> ordinals = parse_ordinals(options);
  start_on(sweep, options, ordinals.empty() ? 0 : ordinals.front());
}

MakeTool tool_for(const Settings& settings) {
  return [tool = settings.sanitize] { return tool.empty() ? nullptr : std::make_unique<Sanitizer>(tool); };
}

}  // namespace kbench
