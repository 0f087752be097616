// What is to be measured, and how.
#pragma once

#include <array>
#include <optional>

#include "base/fields.h"
#include "base/named_enum.h"
#include "results/settings.h"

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

// In place of a baseline's name: the fastest of the others.
constexpr const char* kBestBaseline = "best";

struct Case {
  std::string kernel;
  std::string shape;
  Dims dims;
  std::string impl;
  std::string baseline;
  Timer timer = Timer::graph;
  Cache cache = Cache::cold;
  std::string repro{};
  Names default_dims{};           // those of `dims` that have the family's default
  bool timer_is_default = false;  // so it may move to one that sees all of a side's work
  bool avoids_capture = false;    // since a capture ended an earlier worker
  bool from_problem = false;      // its family is a --problem
  bool shares_process = false;    // with a user's program, which a trace would slow for good

  // Equal for the same row of any two runs.
  Names identity() const { return {kernel, shape, impl, baseline, name_of(timer), name_of(cache)}; }
  std::string label() const {
    return concat(kernel, " ", shape, " ", impl, " vs ", baseline, " (", name_of(timer), ", ", name_of(cache),
                  ")");
  }
};

}  // namespace kbench
