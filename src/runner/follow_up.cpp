#include "runner/follow_up.h"

#include <set>

#include "base/interrupt.h"
#include "report/findings.h"
#include "runner/cases.h"
#include "sweep/counters.h"

namespace kbench {
namespace {

// Empty after an interrupt.
std::optional<Row> run_one(Workers& workers, Sweep& sweep, const Case& spec, const Catalogue& catalogue) {
  std::optional<Row> result;
  workers.run(sweep, {spec}, catalogue, {[&](const Row& row) { result = row; }});
  return result;
}

// Up to its first figure, a message says which side failed which check.
bool fail_alike(const Row& a, const Row& b) {
  const auto kind = [](const Row& row) {
    const std::string message = replace_all(row.message, row.spec.impl, "");
    return message.substr(0, message.find_first_of("0123456789"));
  };
  return a.status == b.status && kind(a) == kind(b);
}

// In rising order, so that only the size that is kept costs a worker. Bugs lie at and just past multiples of
// a tile.
std::vector<int64_t> sizes_under(int64_t size) {
  std::set<int64_t> sizes;
  for (int64_t tile = 1; tile < size; tile *= 2) sizes.insert({tile, tile + 1, tile + size % tile});
  return {sizes.begin(), sizes.lower_bound(size)};
}

}  // namespace

std::string shrink(const Row& row, Workers& workers, const Catalogue& catalogue, const RunOptions& options) {
  RunOptions trial = options;
  trial.impls = {row.spec.impl};
  trial.baselines = {row.spec.baseline};
  trial.caches = {name_of(row.spec.cache)};
  trial.passes = {name_of(row.spec.pass)};
  if (!trial.timers.empty()) trial.timers = {name_of(row.spec.timer)};
  trial.settings.check_only = true;
  trial.settings.dump_folder.clear();
  Catalogue of_one_family = catalogue;
  of_one_family.kernels = {row.spec.kernel};
  Sweep sweep(trial.timeout_s, tool_for(trial.settings));
  workers.add_first_device(sweep, trial.settings);

  Dims smallest = row.spec.dims;
  std::string repro;
  const auto still_fails = [&](const Dims& dims) {
    try {
      trial.selection = {.dims = assignments(dims)};
      const auto again = run_one(workers, sweep, plan_cases(of_one_family, trial, {}).front(), catalogue);
      if (!again || !fail_alike(row, *again)) return false;
      repro = again->spec.repro;
      return true;
    } catch (const UsageError&) {
      return false;  // the family has no such shape
    }
  };
  for (const DimSpec& dim : find_family(catalogue.families, row.spec.kernel).dims) {
    if (dim.kind != DimSpec::Kind::size) continue;
    for (const int64_t size : sizes_under(smallest.size(dim.name))) {
      if (interrupted() || !still_fails(smallest.with(dim.name, size))) continue;
      smallest.set(dim.name, size);
      break;
    }
  }
  return repro;
}

void explain(Row& row, Workers& workers, const Catalogue& catalogue, const RunOptions& options,
             const DeviceInfo& device) {
  RunOptions profiled = options;
  profiled.settings.profile = profiled.settings.check_only = true;
  profiled.settings.dump_folder.clear();
  std::string obstacle;
  try {
    Sweep sweep(options.timeout_s, [&] { return std::make_unique<CounterReader>(row.spec.cache); });
    workers.add_first_device(sweep, profiled.settings);
    const auto counted = run_one(workers, sweep, row.spec, catalogue);
    if (!counted) return;
    row.counters = counted->counters;
    obstacle = counted->message;
  } catch (const std::exception& error) {
    obstacle = error.what();
  }
  if (row.counters.empty()) row.warnings.push_back("no hardware counters: " + obstacle);
  row.findings = find_causes(row, device);
}

}  // namespace kbench
