#include "sweep/counters.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <sstream>

#include "base/symbols.h"
#include "loaders/toolkit.h"
#include "model/dimension.h"

namespace kbench {
namespace {

// Each launch is replayed about ten times, so a long call is sampled by its start.
constexpr int kMaxLaunches = 32;
constexpr auto kDuration = "gpu__time_duration.sum";
constexpr auto kWarpLatency = "smsp__average_warp_latency_per_inst_issued.ratio";

// Metrics of the same name add up. Those in percent become fractions, and are averaged over the time.
const std::vector<std::pair<std::string, std::string>> kMetrics{
    {"sm_cycles", "sm__cycles_elapsed.sum"},
    {"dram_bytes", "dram__bytes_read.sum"},
    {"dram_bytes", "dram__bytes_write.sum"},
    // A GPU has either those two or, as an RTX 5090 does, these.
    {"dram_bytes", "dram__bytes_op_read.sum"},
    {"dram_bytes", "dram__bytes_op_write.sum"},
    {"dram_utilisation", "dram__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"l2_bytes", "lts__t_bytes.sum"},
    {"load_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"},
    {"load_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"},
    {"load_bytes", "smsp__sass_data_bytes_mem_global_op_ld.sum"},
    {"store_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"},
    {"store_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"},
    {"store_bytes", "smsp__sass_data_bytes_mem_global_op_st.sum"},
    {"local_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"},
    {"local_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"},
    {"shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"},
    {"bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"},
    {"tensor_utilisation", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"achieved_occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"}};

const Names kStalls{"long_scoreboard", "short_scoreboard",   "lg_throttle", "mio_throttle",
                    "barrier",         "math_pipe_throttle", "wait"};

std::string stall_metric(const std::string& reason) {
  return concat("smsp__average_warps_issue_stalled_", reason, "_per_issue_active.ratio");
}

// ncu quotes every cell, and a mangled name holds no quote.
Names cells_of(const std::string& line) {
  Names cells;
  std::istringstream text(line);
  for (std::string cell; text >> std::quoted(cell); text.ignore()) cells.push_back(cell);
  return cells;
}

void add_launch(const std::map<std::string, std::string>& launch, Details& totals) {
  // A GPU may lack a metric.
  const auto read = [&](const std::string& metric) {
    const auto cell = launch.find(metric);
    return cell == launch.end() ? std::nullopt : parse_number(replace_all(cell->second, ",", ""));
  };
  const auto so_far = [&](const std::string& name) {
    return totals.find(name) == nullptr ? 0 : totals.real(name);
  };
  const double duration_us = read(kDuration).value_or(0) / 1e3;
  totals.set("launches", so_far("launches") + 1);
  totals.set("duration_us", so_far("duration_us") + duration_us);
  const auto average_in = [&](const std::string& name, double share) {
    totals.set(name, std::lerp(so_far(name), share, duration_us / so_far("duration_us")));
  };
  for (const auto& [name, metric] : kMetrics) {
    const auto value = read(metric);
    if (value)
      metric.ends_with(".sum") ? totals.set(name, so_far(name) + *value) : average_in(name, *value / 100);
  }
  for (const std::string& reason : kStalls) {
    if (const auto cycles = read(stall_metric(reason)))
      average_in("stall_" + reason, *cycles / read(kWarpLatency).value_or(HUGE_VAL));
  }
  if (so_far("load_requests") > 0)
    totals.set("sectors_per_request", so_far("load_sectors") / so_far("load_requests"));
}

}  // namespace

CounterReader::CounterReader(Cache cache) : cache_(cache), program_(find_toolkit_program("ncu")) {}

Names CounterReader::command() const {
  Names metrics{kDuration, kWarpLatency};
  for (const auto& [name, metric] : kMetrics) metrics.push_back(metric);
  for (const std::string& reason : kStalls) metrics.push_back(stall_metric(reason));
  // It prints numbers in the user's locale.
  return {"env",
          "LC_ALL=C",
          program_,
          "--clock-control=none",
          concat("--cache-control=", cache_ == Cache::cold ? "all" : "none"),
          "--profile-from-start=off",
          "--target-processes=application-only",
          concat("--launch-count=", kMaxLaunches),
          "--csv",
          "--page=raw",
          "--print-units=base",
          "--print-kernel-base=mangled",
          "--metrics=" + join(metrics, ","),
          "--log-file=" + (folder_.path() / "log").string()};
}

void CounterReader::add_findings(Row& row) const {
  try {
    row.counters = parse_counters(read_file(folder_.path() / "log", size_t{1} << 30));
  } catch (const std::exception& reason) {
    row.message = reason.what();
  }
}

std::vector<KernelCounters> parse_counters(const std::string& log) {
  if (log.find("ERR_NVGPUCTRPERM") != std::string::npos) {
    throw Unsupported(
        "this user may not read them: run as root (in a container, with --cap-add=SYS_ADMIN), or load the "
        "nvidia ",
        "module with NVreg_RestrictProfilingToAdminUsers=0");
  }
  Names header;
  std::vector<KernelCounters> kernels;
  for (const std::string& line : split(log, "\n")) {
    if (line.starts_with("==ERROR==") && header.empty()) throw Unsupported("ncu: ", printable(line, 300));
    if (!line.starts_with('"')) continue;
    const Names cells = cells_of(line);
    if (header.empty()) header = cells;
    if (cells.size() != header.size() || !parse_number(cells.front())) continue;
    std::map<std::string, std::string> launch;
    for (size_t i = 0; i < cells.size(); ++i) launch[header[i]] = cells[i];
    const std::string name = readable_name(launch["Kernel Name"].c_str());
    auto kernel = std::ranges::find(kernels, name, &KernelCounters::name);
    if (kernel == kernels.end()) kernel = kernels.insert(kernel, {name});
    add_launch(launch, kernel->values);
  }
  if (kernels.empty()) throw Unsupported("ncu saw no kernel");
  return kernels;
}

}  // namespace kbench
