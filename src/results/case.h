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
enum class Pass { forward, forward_backward, backward };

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

template <>
struct EnumNames<Pass> {
  static constexpr auto kWhat = "pass";
  static constexpr std::array kNames{"forward", "forward+backward", "backward"};
};

// A shape's name tells the passes apart, so that a row's identity needs no seventh part.
inline std::string shape_suffix(Pass pass) { return pass == Pass::forward ? "" : '/' + name_of(pass); }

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
  Pass pass = Pass::forward;
  int64_t calls = 0;              // in one run of the model that its shape was traced from; 0 for none
  double share = 0;               // of that model's time, in all those calls
  double speedup_to_beat = 0;     // it is dropped after a short timing if it is far from this
  Names default_dims{};           // those of `dims` that have the family's default
  bool timer_is_default = false;  // so it may move to one that sees all of a side's work
  bool avoids_capture = false;    // since a capture ended an earlier worker
  bool from_problem = false;      // its family is a --problem
  bool shares_process = false;    // with a user's program, which a trace would slow for good

  Case in_pass(Pass other) const {
    Case spec = *this;
    spec.pass = other;
    spec.shape += shape_suffix(other);
    return spec;
  }

  // Equal for the same row of any two runs.
  Names identity() const { return {kernel, shape, impl, baseline, name_of(timer), name_of(cache)}; }
  std::string label() const {
    return concat(kernel, " ", shape, " ", impl, " vs ", baseline, " (", name_of(timer), ", ", name_of(cache),
                  ")");
  }
};

}  // namespace kbench
