// What came of a Case, and of a whole run.
#pragma once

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

// Microseconds a call, one sample a round.
struct Timing {
  Samples kernel;
  Samples baseline;
  std::optional<Interval> interval{};  // of the speedup
  double floor_us = 0;
  Bound bound = Bound::launch;
  double bytes = 0;
  double flops = 0;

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
  std::vector<KernelTime> breakdown{};
};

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
  bool wrote_astray = false;  // known only to its worker

  bool failed() const { return status != Status::ok && status != Status::unsupported; }

  // The message on one line. A traceback gives its last, which names the exception.
  std::string headline() const {
    const Names lines = split(message, "\n");
    return lines.size() < 2 ? message : concat(lines.front(), ": ", lines.back());
  }

  // The identity of the case that was planned.
  Names planned_identity() const {
    Case planned = spec;
    planned.timer = default_timer.value_or(spec.timer);
    return planned.identity();
  }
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
  static constexpr int kMostCount = 100'000;

  int index = 1;
  int count = 1;
  std::string sweep{};  // a digest of the whole sweep's rows and settings

  bool is_valid() const { return index >= 1 && index <= count && count <= kMostCount; }
  std::string text() const { return concat(index, '/', count); }
};

struct Result {
  DeviceInfo device;
  Environment environment;
  Settings settings;
  bool complete = false;
  std::vector<Row> rows;
  std::optional<Shard> shard{};
};

}  // namespace kbench
