// All that the harness needs of a machine. CUDA, the CPU and the tests' fake each provide it.
#pragma once

#include <memory>
#include <optional>

#include "model/fill.h"
#include "model/implementation.h"
#include "results/row.h"

namespace kbench {

using Buffer = std::shared_ptr<std::byte>;

// `count` regions, `stride` bytes apart.
struct Strided {
  std::byte* base = nullptr;
  size_t stride = 0;
  int64_t count = 0;
};

// Memory with unmapped pages before and after it.
struct FencedBuffer {
  Buffer memory;
  size_t bytes = 0;  // whole pages
};

struct Difference {
  int64_t copy = 0;
  size_t offset = 0;
};

struct RegionShape {
  Timer timer = Timer::graph;
  int64_t calls = 1;
  // False for calls that a graph cannot hold. The wall timer then waits for the device after each, so that
  // none overlaps the next.
  bool capturable = true;
};

// A fixed sequence of calls that can be timed again and again.
class Region {
 public:
  virtual ~Region() = default;
  // Microseconds a call. Returns once the device is idle.
  virtual double run() = 0;
};

// What came of capturing a call in a graph.
enum class Capture { recorded, empty, refused };

struct Health {
  Details readings;
  Names warnings;

  bool is_power_capped() const {
    return readings.find("power_capped") != nullptr && readings.flag("power_capped");
  }
};

struct Traffic {
  const void* source = nullptr;
  size_t read_bytes = 0;
  void* destination = nullptr;
  size_t written_bytes = 0;
};

// Work that keeps one unit as busy as it can be.
struct PeakLoad {
  Launch launch;
  double flops = 0;
};

struct Trace {
  std::vector<KernelSpan> spans;  // in the order of their starts
  std::vector<KernelLaunch> launches;
};

// Operations are ordered as they are issued. Those that return data wait for it.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual Stream stream() const = 0;
  // Waits for all work, on every stream.
  virtual void synchronize() = 0;

  virtual size_t free_bytes() = 0;
  // Aligned to 256 bytes. Throws Unsupported when it does not fit.
  virtual Buffer allocate(size_t bytes) = 0;
  // At least this much. Throws Unsupported too.
  virtual FencedBuffer allocate_fenced(size_t bytes) = 0;
  virtual void fill(void* destination, uint8_t byte, size_t bytes) = 0;
  // Either side may be host memory.
  virtual void copy(void* destination, const void* source, size_t bytes) = 0;
  virtual void replicate(Strided destination, const void* source, size_t bytes) = 0;
  virtual std::optional<Difference> find_difference(Strided copies, const void* original, size_t bytes) = 0;

  // Each does its operation to the first `count` elements.
  virtual void apply(const Seeding& seeding, int64_t count) = 0;
  virtual void apply(const Conversion& conversion, int64_t count) = 0;
  virtual void apply(const Distortion& distortion, int64_t count) = 0;
  virtual void apply(const StridedCopy& strided_copy, int64_t count) = 0;
  virtual ErrorTally compare(const Comparison& comparison) = 0;
  virtual void poison_shared_memory(uint8_t /*byte*/) {}

  // Nothing of the call runs, but what it sends to another stream.
  virtual Capture try_capture(const Launch& /*launch*/) { return Capture::recorded; }
  // Call i is launches[i % size]. Throws Unsupported for work that the timer would not see.
  virtual std::unique_ptr<Region> record(const RegionShape& shape, const std::vector<Launch>& launches) = 0;
  virtual void empty_cache() = 0;
  // Undoes what the process has done so far that would slow every launch.
  virtual void prepare_to_time(bool /*is_process_fresh*/) {}
  // How far a speedup moves from one run to the next for causes that last a whole run, as a 95% margin.
  virtual double run_to_run_margin() const { return 0; }

  // Plain kernels that do nothing but move `traffic`. The fastest sets the floor.
  virtual std::vector<Launch> streaming_kernels(const Traffic& traffic) = 0;
  virtual std::optional<PeakLoad> peak_load(Unit /*unit*/) { return std::nullopt; }
  virtual Health health() { return {}; }

  // The kernels of a call that can be captured. None of it runs.
  virtual std::vector<KernelLaunch> list_launches(const Launch& /*launch*/) { return {}; }
  // What the driver has had to say of refused calls since it was last asked.
  virtual Names take_complaints() { return {}; }
  // Of any call, which may be run more than once. It slows every later launch. Throws Unsupported.
  virtual Trace trace(const Launch& /*launch*/, bool /*capturable*/) {
    throw Unsupported("this device launches no kernels");
  }
  // Runs one call, marked so that a profiler can pick it out.
  virtual void profile(const Launch& launch) { launch(); }

  bool holds_only(std::byte* data, uint8_t byte, size_t bytes) {
    if (bytes == 0) return true;
    uint8_t first = 0;
    copy(&first, data, 1);
    // Equal to itself a word further on, and a byte further on within the first word.
    const size_t word = std::min(bytes - 1, sizeof(uint64_t));
    return first == byte && (word == 0 || !find_difference({data + 1, 0, 1}, data, word)) &&
           !find_difference({data + word, 0, 1}, data, bytes - word);
  }

  // The sums of a tensor's own values, which are its "expected" ones.
  ErrorSums measure(Input tensor, int64_t count) { return compare({tensor, tensor, nullptr, count}).sums; }
};

// For a Call on `device` that may ask for scratch memory, which lives as long as the arguments do.
inline Arguments arguments_with_scratch(Device& device, const Dims& dims) {
  Arguments arguments = arguments_on(device.info(), dims, device.stream());
  arguments.allocate = [&device, held = std::make_shared<std::vector<Buffer>>()](size_t bytes) -> void* {
    return held->emplace_back(device.allocate(bytes)).get();
  };
  arguments.convert = [&device](Output to, Input from, int64_t count) {
    device.apply(Conversion{to, from}, count);
  };
  return arguments;
}

}  // namespace kbench
