// All that the harness needs of a machine. CUDA, the CPU and the tests' fake each provide it.
#pragma once

#include <memory>

#include "core/implementation.h"
#include "core/row.h"
#include "core/seeded.h"

namespace kbench {

using Buffer = std::shared_ptr<std::byte>;

// `count` regions, `stride` bytes apart.
struct Strided {
  std::byte* base = nullptr;
  size_t stride = 0;
  int64_t count = 0;
};

struct Difference {
  int64_t copy = 0;
  size_t offset = 0;
};

// A fixed sequence of calls that can be timed again and again.
class Region {
 public:
  virtual ~Region() = default;
  // Microseconds a call. Returns once the device is idle.
  virtual double run() = 0;
};

struct Health {
  Details readings;
  Names warnings;
};

struct Traffic {
  const void* source = nullptr;
  size_t read_bytes = 0;
  void* destination = nullptr;
  size_t written_bytes = 0;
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
  virtual void fill(void* destination, uint8_t byte, size_t bytes) = 0;
  // Either side may be host memory.
  virtual void copy(void* destination, const void* source, size_t bytes) = 0;
  virtual void replicate(Strided destination, const void* source, size_t bytes) = 0;
  virtual std::optional<Difference> find_difference(Strided copies, const void* original, size_t bytes) = 0;

  virtual void seed(Output tensor, int64_t count, const Distribution& distribution, uint64_t seed) = 0;
  virtual void convert(Output destination, Input source, int64_t count) = 0;
  virtual ErrorTally compare(const Comparison& comparison) = 0;

  // Call i of `calls` is launches[i % size]. Throws CheckFailure for work that `timer` would not see.
  virtual std::unique_ptr<Region> record(Timer timer, const std::vector<Launch>& launches, int64_t calls) = 0;
  virtual void empty_cache() = 0;

  // Plain kernels that do nothing but move `traffic`. The fastest sets the floor.
  virtual std::vector<Launch> streaming_kernels(const Traffic& traffic) = 0;
  // FLOPs a microsecond of a large matrix product, where the device has matrix units.
  virtual std::optional<double> matrix_rate(DType /*dtype*/) { return std::nullopt; }
  virtual Health health() { return {}; }

  // The kernels of one call. `launch` may be run more than once. Throws Unsupported.
  virtual std::vector<KernelTime> trace(const Launch& /*launch*/) {
    throw Unsupported("this device launches no kernels");
  }
  // Runs one call, marked so that a profiler can pick it out.
  virtual void profile(const Launch& launch) { launch(); }
};

}  // namespace kbench
