// What came of a Case, and of a whole run.
#pragma once

#include <algorithm>

#include "model/comparison.h"
#include "model/device_info.h"
#include "results/case.h"
#include "results/statistics.h"

namespace kbench {

enum class Status { ok, wrong, unsupported, crashed, timeout };
enum class Bound { launch, memory, compute };

template <>
struct EnumNames<Status> {
  static constexpr auto kWhat = "status";
  static constexpr std::array kNames{"ok", "wrong", "unsupported", "crashed", "timeout"};
};

template <>
struct EnumNames<Bound> {
  static constexpr auto kWhat = "bound";
  static constexpr std::array kNames{"launch", "memory", "compute"};
};

constexpr bool is_failure(Status status) { return status != Status::ok && status != Status::unsupported; }

// Microseconds a call, one sample a round.
struct Timing {
  Samples kernel;
  Samples baseline;
  std::optional<Interval> interval{};  // of the speedup
  double floor_us = 0;                 // 0 where the work is unknown, or the time disproves it
  Bound bound = Bound::launch;
  double bytes = 0;
  double flops = 0;

  bool has_floor() const { return floor_us > 0; }
  double kernel_us() const { return median(kernel); }
  double baseline_us() const { return median(baseline); }
  double speedup() const { return baseline_us() / kernel_us(); }
  double gbps() const { return bytes / kernel_us() / 1e3; }
  double tflops() const { return flops / kernel_us() / 1e6; }
};

// All the launches of one kernel in one call.
struct KernelTime {
  std::string name;
  int64_t count = 0;
  double total_us = 0;
};

// When one launch ran, from the start of its call.
struct KernelSpan {
  std::string name;
  double start_us = 0;
  double end_us = 0;
};

// The launches of one call that have the same kernel and configuration.
struct KernelLaunch {
  std::string name;
  int64_t count = 1;
  Extents grid{};
  Extents block{};
  int64_t registers = 0;     // of a thread
  int64_t shared_bytes = 0;  // of a block
  int64_t local_bytes = 0;   // of a thread
  double occupancy = 0;      // the share of an SM's warps that can be resident
  std::string occupancy_limit{};
  double waves = 0;

  bool operator==(const KernelLaunch&) const = default;
  int64_t blocks() const { return grid.at(0) * grid.at(1) * grid.at(2); }
  int64_t threads() const { return block.at(0) * block.at(1) * block.at(2); }
  // The slow paths of sinf and its kind keep up to 32 bytes there without spilling.
  bool spills() const { return local_bytes > 32; }
};

// Hardware counters, over all of a call's launches of one kernel.
struct KernelCounters {
  std::string name;
  Details values{};
};

// Where a tensor is wrong. The map has a character for each cell of its last two axes.
struct WrongElements {
  std::string tensor;
  std::string where{};
  Extents cell{};  // rows and columns
  Names map{};
};

// Where a row ran.
struct Card {
  std::string name{};
  std::string uuid{};
  std::string host{};
};

// What a row says of its kernel, and again of its baseline.
struct SideReport {
  std::string precision{};
  std::optional<ErrorSummary> error{};
  std::optional<bool> bits_repeat{};
  std::vector<KernelLaunch> launches{};
  std::vector<KernelTime> breakdown{};
  std::vector<KernelSpan> timeline{};
};

// In the details of a variant that was dropped early: the most that its speedup could be.
constexpr const char* kDroppedSpeedup = "dropped_speedup";

// A new field is a member here and a line of visit_fields in result_json.cpp.
struct Row {
  Case spec;
  Status status = Status::ok;
  std::string message{};
  std::optional<Timer> default_timer{};  // where the row moved from it
  std::string baseline_kind{};
  std::string best_baseline{};
  std::optional<Timing> timing{};
  SideReport kernel_side{};
  SideReport baseline_side{};
  Names warnings{};
  Details details{};
  Card card{};
  std::optional<WrongElements> wrong_elements{};
  std::string shrunk_repro{};
  std::vector<KernelCounters> counters{};
  Names findings{};
  std::string dump_error{};
  std::optional<bool> kernelbench_passes{};  // by its own rule, beside kbench's status
  std::optional<bool> unchecked{};           // true where there was no reference
  std::optional<bool> fails_harder_input{};  // one outside the declared range, so it is still ok
  bool spoils_worker = false;                // by a stray write, or by tracing, which slows later launches

  bool failed() const { return is_failure(status); }
  bool is_dropped() const { return details.find(kDroppedSpeedup) != nullptr; }

  // The message on one line. A traceback gives its last, which names the exception.
  std::string headline() const {
    const Names lines = split(message, "\n");
    return lines.size() < 2 ? message : concat(lines.front(), ": ", lines.back());
  }

  // The case before any move to another timer.
  Case planned() const {
    Case planned = spec;
    planned.timer = default_timer.value_or(spec.timer);
    return planned;
  }
  Names planned_identity() const { return planned().identity(); }
};

struct Environment {
  std::string kbench;
  std::string commit;
  std::string host;
  std::string started;
  Names command;
};

// Every `count`-th row of a sweep, from row number `index`.
struct Shard {
  static constexpr int kMaxCount = 100'000;

  int index = 1;
  int count = 1;
  std::string sweep{};  // a digest of the whole sweep's rows and settings

  bool is_valid() const { return index >= 1 && index <= count && count <= kMaxCount; }
  std::string text() const { return concat(index, '/', count); }
};

// What the nightly gate made of one row.
struct Ruling {
  Names row;  // its identity
  std::string verdict;
  std::string note;
  bool fails = false;
};

struct Gate {
  int exit_status = 0;
  std::vector<Ruling> rulings{};
  bool accepted = false;  // the night became the reference of every row that it timed
};

struct Result {
  DeviceInfo device;
  Environment environment;
  Settings settings;
  bool complete = false;
  std::vector<Row> rows;
  std::optional<Shard> shard{};
  std::optional<Gate> gate{};
};

// Of the sweep that gave it.
inline int exit_status_of(const Result& result) {
  if (!result.complete) return kExitInterrupted;
  if (std::ranges::any_of(result.rows, &Row::failed)) return kExitRowFailed;
  const bool any_ran = std::ranges::find(result.rows, Status::ok, &Row::status) != result.rows.end();
  return any_ran || result.rows.empty() ? kExitOk : kExitNoDevice;
}

}  // namespace kbench
