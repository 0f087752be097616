#include "devices/host/host_device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <numeric>

#include "base/stopwatch.h"

namespace kbench {
namespace {

// The value of a "key : value" line of a file under /proc.
std::string proc_field(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return trim(line.substr(line.find(':') + 1));
  }
  return {};
}

// Keeps the compiler from dropping reads whose result nothing needs.
void read_words(const uint64_t* words, size_t count) {
  const uint64_t sum = std::accumulate(words, words + count, uint64_t{0});
  asm volatile("" : : "r"(sum));
}

class HostRegion : public Region {
 public:
  HostRegion(std::vector<Launch> launches, int64_t calls) : launches_(std::move(launches)), calls_(calls) {}

  double run() override {
    const Stopwatch clock;
    for (int64_t call = 0; call < calls_; ++call) launches_[call % launches_.size()]();
    return clock.microseconds() / static_cast<double>(calls_);
  }

 private:
  std::vector<Launch> launches_;
  int64_t calls_;
};

}  // namespace

HostDevice::HostDevice() {
  constexpr long kUsualL2Bytes = 1 << 20;
  const std::string model = proc_field("/proc/cpuinfo", "model name");
  info_.name = model.empty() ? "CPU" : concat("CPU (", model, ")");
  info_.multiprocessors = 1;
  info_.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  info_.l2_bytes = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), kUsualL2Bytes);
  evictor_.assign(4 * info_.l2_bytes / sizeof(uint64_t), 1);
}

size_t HostDevice::free_bytes() {
  const std::string kibibytes = proc_field("/proc/meminfo", "MemAvailable");
  return kibibytes.empty() ? info_.memory_bytes / 2 : std::stoull(kibibytes) * 1024;
}

Buffer HostDevice::allocate(size_t bytes) {
  void* memory = std::aligned_alloc(256, round_up(std::max<size_t>(bytes, 1), 256));
  if (memory == nullptr) throw Unsupported("needs ", bytes, " more bytes, and ", free_bytes(), " are free");
  return {static_cast<std::byte*>(memory), std::free};
}

FencedBuffer HostDevice::allocate_fenced(size_t bytes) {
  constexpr size_t kFenceBytes = size_t{256} << 20;
  const size_t mapped = round_up(std::max<size_t>(bytes, 1), sysconf(_SC_PAGESIZE));
  const size_t reserved = mapped + 2 * kFenceBytes;
  void* base = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) throw Unsupported("cannot reserve ", reserved, " bytes of addresses");
  const Buffer memory(static_cast<std::byte*>(base) + kFenceBytes,
                      [=](std::byte*) { munmap(base, reserved); });
  if (mprotect(memory.get(), mapped, PROT_READ | PROT_WRITE) != 0)
    throw Unsupported("needs ", bytes, " more bytes");
  return {memory, mapped};
}

void HostDevice::fill(void* destination, uint8_t byte, size_t bytes) {
  std::fill_n(static_cast<uint8_t*>(destination), bytes, byte);
}

void HostDevice::copy(void* destination, const void* source, size_t bytes) {
  memcpy(destination, source, bytes);
}

void HostDevice::replicate(Strided destination, const void* source, size_t bytes) {
  for (int64_t i = 0; i < destination.count; ++i)
    memcpy(destination.base + i * destination.stride, source, bytes);
}

std::optional<Difference> HostDevice::find_difference(Strided copies, const void* original, size_t bytes) {
  for (int64_t i = 0; i < copies.count; ++i) {
    const std::byte* copy = copies.base + i * copies.stride;
    if (memcmp(copy, original, bytes) == 0) continue;
    const std::byte* first = std::mismatch(copy, copy + bytes, static_cast<const std::byte*>(original)).first;
    return Difference{i, static_cast<size_t>(first - copy)};
  }
  return std::nullopt;
}

std::unique_ptr<Region> HostDevice::record(const RegionShape& shape, const std::vector<Launch>& launches) {
  return std::make_unique<HostRegion>(launches, shape.calls);
}

void HostDevice::empty_cache() { read_words(evictor_.data(), evictor_.size()); }

std::vector<Launch> HostDevice::streaming_kernels(const Traffic& traffic) {
  return {[traffic] {
    read_words(static_cast<const uint64_t*>(traffic.source), traffic.read_bytes / sizeof(uint64_t));
    memset(traffic.destination, 1, traffic.written_bytes);
  }};
}

}  // namespace kbench
