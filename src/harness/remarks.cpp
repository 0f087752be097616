#include "harness/remarks.h"

#include <algorithm>

namespace kbench {
namespace {

constexpr double kSuspiciousShareOfFloor = 0.8;
constexpr double kNoisyInterval = 1.10;

void run_once(Side& side) {
  side.doing("running", [&] {
    side.reset(1, kNanPoison);
    side.call_once();
  });
}

// Leaves the kernel's results in the first copy.
ErrorSummary distance_between_sides(Bench& bench) {
  Device& device = bench.device();
  const Rotation& rotation = bench.rotation();
  std::map<std::string, Buffer> kept;
  run_once(bench.baseline());
  for (const Rotation::Copies& tensor : rotation.tensors()) {
    const TensorSpec& spec = tensor.spec;
    if (!spec.is_written()) continue;
    kept[spec.name] = device.allocate(spec.bytes());
    device.copy(kept[spec.name].get(), rotation.elements(tensor, 0).get(), spec.bytes());
  }
  run_once(bench.kernel());
  ErrorSummary worst;
  for (const Rotation::Copies& tensor : rotation.tensors()) {
    const TensorSpec& spec = tensor.spec;
    if (!spec.is_written()) continue;
    const Buffer own = rotation.elements(tensor, 0);
    const Comparison comparison{
        {own.get(), spec.dtype}, {kept[spec.name].get(), spec.dtype}, nullptr, spec.count()};
    worst = worst_of(worst, summarise(device.compare(comparison), spec.count()));
  }
  return worst;
}

Details inspect_results(Bench& bench) {
  const Family& family = *bench.spec().family;
  if (!family.inspect) return {};
  Arguments arguments = bench.originals().arguments();
  std::vector<Buffer> results;
  for (const Rotation::Copies& tensor : bench.rotation().tensors()) {
    if (!tensor.spec.is_written()) continue;
    results.push_back(bench.rotation().elements(tensor, 0));
    arguments.tensors.push_back(
        row_major(tensor.spec, Part::result, {results.back().get(), tensor.spec.dtype}));
  }
  return family.inspect(Call(arguments));
}

}  // namespace

void describe_sides(Bench& bench, Row& row) {
  bench.originals().draw(0);
  const ErrorSummary distance = bench.is_checked() ? distance_between_sides(bench) : ErrorSummary{};
  row.details.merge(bench.kernel().plan().details);
  row.details.merge(bench.baseline().plan().details, "baseline_");
  for (const Side& side : bench.sides()) {
    const SideRemarks remarks = side.plan().remarks();
    row.details.merge(remarks.details, &side == &bench.kernel() ? "" : "baseline_");
    for (const std::string& warning : remarks.warnings)
      add_unique(row.warnings, concat(side.label(), ' ', warning));
  }
  row.details.merge(inspect_results(bench));
  if (const Names supplied = bench.originals().supplied_names(); !supplied.empty())
    row.details.set("supplied_inputs", join(supplied, " "));
  if (!bench.is_checked()) return;
  row.details.set("distance_max_abs", distance.max_abs);
  if (std::isfinite(distance.rel_l2)) row.details.set("distance_rel_l2", distance.rel_l2);
}

void add_work(const Problem& problem, const Floor& floor, Row& row) {
  Timing& timing = *row.timing;
  const bool is_disproved = timing.kernel_us() < kSuspiciousShareOfFloor * floor.us;
  if (problem.is_work_known && !is_disproved) {
    timing.floor_us = floor.us;
    timing.bound = floor.bound;
    timing.bytes = static_cast<double>(bytes_read(problem) + bytes_written(problem));
    timing.flops = problem.flops;
    if (floor.bound == Bound::compute || problem.unit.kind != Unit::Kind::unknown) {
      const Unit unit = bounding_unit(problem);
      row.details.set("unit", unit.kind == Unit::Kind::cuda_cores ? "CUDA cores" : "tensor cores");
      row.details.set("unit_dtype", name_of(unit.dtype));
    }
  } else {
    row.details.set("control_us", floor.us);  // it still shows whether the machine has moved
  }
  if (problem.steps > 0) {
    row.details.set("step_us", timing.kernel_us() / static_cast<double>(problem.steps));
    row.details.set("baseline_step_us", timing.baseline_us() / static_cast<double>(problem.steps));
  }
  if (problem.is_work_known && is_disproved) {
    const bool names_products = floor.bound == Bound::compute && row.details.find("products") != nullptr;
    row.warnings.push_back(concat(
        "well under the ", significant(floor.us, 3), " us that its ",
        floor.bound == Bound::compute ? "FLOPs" : "bytes", " would take, so it has no rate and no floor",
        names_products ? ": its products are " + row.details.choice("products") : ""));
  }
  if (!timing.interval) {
    row.warnings.emplace_back("one round gives no interval");
  } else if (timing.interval->high > kNoisyInterval * timing.interval->low) {
    row.warnings.emplace_back("noisy: the speedup is not known to 5%");
  }
}

void add_breakdown(const std::vector<KernelSpan>& spans, SideReport& report) {
  constexpr size_t kMaxSpans = 16;
  for (const auto& [name, start_us, end_us] : spans) {
    auto total = std::ranges::find(report.breakdown, name, &KernelTime::name);
    if (total == report.breakdown.end()) total = report.breakdown.insert(total, {name});
    ++total->count;
    total->total_us += end_us - start_us;
    if (report.timeline.size() < kMaxSpans) report.timeline.push_back({name, start_us, end_us});
  }
  std::ranges::sort(report.breakdown, std::greater(), &KernelTime::total_us);
}

void note_borrowed_kernels(Row& row) {
  const Names references = names_of(row.baseline_side.launches);
  const auto is_borrowed = [&](const KernelLaunch& launch) { return contains(references, launch.name); };
  if (row.kernel_side.launches.empty() || !std::ranges::all_of(row.kernel_side.launches, is_borrowed)) return;
  row.details.set("only_reference_kernels", true);
  row.warnings.emplace_back("it launches only the reference's own kernels");
}

void warn_of_spills(Row& row) {
  for (const KernelLaunch& launch : row.kernel_side.launches) {
    if (!launch.spills()) continue;
    add_unique(
        row.warnings,
        concat(printable(launch.name), " keeps ", launch.local_bytes,
               " bytes a thread in local memory: it spills registers, or indexes an array at run time"));
  }
}

}  // namespace kbench
