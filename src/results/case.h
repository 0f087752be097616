// What is to be measured, and how.
#pragma once

#include <array>
#include <optional>

#include "core/fields.h"
#include "core/named_enum.h"

namespace kbench {

enum class Timer { graph, stream, event, wall };
enum class Cache { cold, warm };

template <>
struct EnumNames<Timer> {
  static constexpr auto kWhat = "timer";
  static constexpr std::array kNames{"graph", "stream", "event", "wall"};
};

template <>
struct EnumNames<Cache> {
  static constexpr auto kWhat = "cache";
  static constexpr std::array kNames{"cold", "warm"};
};

struct Case {
  std::string kernel;
  std::string shape;
  Dims dims;
  std::string impl;
  std::string baseline;
  Timer timer = Timer::graph;
  Cache cache = Cache::cold;
  std::string repro{};

  // Equal for the same row of any two runs.
  Names identity() const { return {kernel, shape, impl, baseline, name_of(timer), name_of(cache)}; }
  std::string label() const {
    return concat(kernel, " ", shape, " ", impl, " vs ", baseline, " (", name_of(timer), ", ", name_of(cache),
                  ")");
  }
};

// The same for every row of a run. A count that is left out adapts to the row.
struct Settings {
  std::optional<int64_t> warmup{};
  std::optional<int64_t> iters{};
  std::optional<int64_t> rounds{};
  double max_time_s = 2;
  uint64_t seed = 0;
  size_t guard_bytes = 4096;
  bool check_only = false;
  bool require_fused = false;
  bool breakdown = false;
  bool profile = false;
  Names input_files{};
  Names input_mappings{};
  std::string dump_folder{};
};

}  // namespace kbench
