#include "devices/cuda/cuda_device.h"

#include <map>

#include "common/cublaslt.h"
#include "devices/cuda/capture.h"
#include "devices/cuda/device_kernels.h"
#include "devices/cuda/fenced_memory.h"
#include "devices/cuda/launch_cost.h"
#include "devices/cuda/launches.h"
#include "devices/cuda/nvml.h"
#include "devices/cuda/peak_load.h"
#include "devices/cuda/timers.h"
#include "devices/cuda/trace.h"

namespace kbench {
namespace {

constexpr int kOldestMajor = 8;
constexpr size_t kEvictorCacheSizes = 4;

std::string version_text(int version) { return concat(version / 1000, '.', version % 1000 / 10); }

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += hexadecimal(uuid.bytes[i] & 0xff, 2);
  }
  return text;
}

DeviceInfo select_card(int ordinal) {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, ordinal), "reading the GPU's properties");
  if (card.major < kOldestMajor) {
    throw NoDevice(card.name, " has compute capability ", card.major, '.', card.minor,
                   ", and kbench needs 8.0");
  }
  check(cudaSetDevice(ordinal), "opening the GPU");
  return {.name = card.name,
          .is_gpu = true,
          .major = card.major,
          .minor = card.minor,
          .multiprocessors = card.multiProcessorCount,
          .memory_bytes = card.totalGlobalMem,
          .l2_bytes = static_cast<size_t>(card.l2CacheSize),
          .uuid = uuid_text(card.uuid),
          .cuda = cuda_runtime_version(),
          .cublaslt = cublaslt_version()};
}

// A blocking stream, so that a call which sends some of its work to the default stream still runs in order,
// and so that doing so makes a capture fail where it could not be seen.
// It lasts as long as the process, since PyTorch keeps memory and cuBLAS workspaces for each stream that it
// meets.
Stream stream_of(int ordinal) {
  static std::map<int, Stream> streams;
  if (streams[ordinal] == nullptr) check(cudaStreamCreate(&streams[ordinal]), "creating a stream");
  return streams[ordinal];
}

size_t pinned_l2_bytes() {
  size_t set_aside = 0;
  if (cudaDeviceGetLimit(&set_aside, cudaLimitPersistingL2CacheSize) != cudaSuccess) cudaGetLastError();
  return set_aside;
}

// Under MPS the server fixes the set-aside, and the lines' release has to do.
void set_pinned_l2_bytes(size_t bytes) {
  if (cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, bytes) != cudaSuccess) cudaGetLastError();
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal)
      : ordinal_(ordinal), info_(select_card(ordinal)), stream_(stream_of(ordinal)) {
    info_.driver = nvml_.driver_version();
    fill(evictor_.get(), 1, evictor_bytes());
  }

  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override {
    if (pinned_l2_bytes() != callers_pinned_bytes_) set_pinned_l2_bytes(callers_pinned_bytes_);
  }

  const DeviceInfo& info() const override { return info_; }
  Stream stream() const override { return stream_; }
  void synchronize() override { synchronize_device(); }

  size_t free_bytes() override {
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "reading free memory");
    return free;
  }

  Buffer allocate(size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw OutOfMemory("needs ", bytes, " more bytes, and ", free_bytes(), " are free");
    }
    check(status, "allocating memory");
    return {static_cast<std::byte*>(memory), cudaFree};
  }

  FencedBuffer allocate_fenced(size_t bytes) override { return map_between_fences(bytes, ordinal_); }

  void fill(void* destination, uint8_t byte, size_t bytes) override {
    if (bytes > 0) check(cudaMemsetAsync(destination, byte, bytes, stream()), "filling memory");
  }

  void copy(void* destination, const void* source, size_t bytes) override {
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, stream()), "copying memory");
    check(cudaStreamSynchronize(stream()), "copying memory");
  }

  void replicate(Strided destination, const void* source, size_t bytes) override {
    gpu::replicate(destination, source, bytes, stream());
  }

  std::optional<Difference> find_difference(Strided copies, const void* original, size_t bytes) override {
    if (bytes == 0) return std::nullopt;
    auto* first = reinterpret_cast<unsigned long long*>(scratch_.get());
    fill(first, 0xff, sizeof *first);
    gpu::find_difference(copies, original, bytes, first, stream());
    unsigned long long found = 0;
    copy(&found, first, sizeof found);
    if (found == ~0ULL) return std::nullopt;
    return Difference{static_cast<int64_t>(found / bytes), found % bytes};
  }

  void apply(const Seeding& seeding, int64_t count) override { apply_to_tensor(seeding, count); }
  void apply(const Conversion& conversion, int64_t count) override { apply_to_tensor(conversion, count); }
  void apply(const Distortion& distortion, int64_t count) override { apply_to_tensor(distortion, count); }
  void apply(const StridedCopy& strided_copy, int64_t count) override {
    gpu::apply(strided_copy, count, 1, stream());
  }

  void poison_shared_memory(uint8_t byte) override {
    gpu::fill_shared_memory(byte, info_.multiprocessors, stream());
  }

  ErrorTally compare(const Comparison& comparison) override {
    fill(scratch_.get(), 0, sizeof(gpu::CompareScratch));
    const int blocks =
        gpu::compare(comparison, reinterpret_cast<gpu::CompareScratch*>(scratch_.get()), stream());
    const auto gathered = std::make_unique<gpu::CompareScratch>();
    copy(gathered.get(), scratch_.get(), sizeof(gpu::CompareScratch));
    ErrorTally tally;
    std::ranges::copy(gathered->absolute_bins, tally.absolute_bins.begin());
    std::ranges::copy(gathered->relative_bins, tally.relative_bins.begin());
    for (int block = 0; block < blocks; ++block) tally.sums.merge(gathered->block_sums[block]);
    return tally;
  }

  Capture try_capture(const Launch& launch) override { return try_capturing(stream(), launch); }

  std::unique_ptr<Region> record(const RegionShape& shape, const std::vector<Launch>& launches) override {
    return record_region(clock_, shape, launches);
  }

  void prepare_to_time(bool is_process_fresh) override {
    restore_launch_cost(*this, ordinal_, is_process_fresh);
  }

  // Where memory lies, and which of two near-equal tiles the tuner took, differ from run to run.
  double run_to_run_margin() const override { return 0.005; }

  // Reading leaves no dirty lines for the timed region to write back.
  void empty_cache() override {
    release_pinned_lines();
    gpu::stream_bytes({evictor_.get(), evictor_bytes()}, gpu::kStreamingUnrolls.back(), stream());
  }

  std::vector<Launch> streaming_kernels(const Traffic& traffic) override {
    std::vector<Launch> kernels;
    for (const int unroll : gpu::kStreamingUnrolls) {
      kernels.emplace_back(
          [traffic, unroll, stream = stream()] { gpu::stream_bytes(traffic, unroll, stream); });
    }
    return kernels;
  }

  std::optional<PeakLoad> peak_load(Unit unit) override { return make_peak_load(*this, unit); }

  Health health() override { return nvml_.health(); }
  std::vector<KernelLaunch> list_launches(const Launch& launch) override {
    return summarise_launches(captured_launches(stream(), launch), multiprocessor_limits());
  }
  Names take_complaints() override { return take_driver_log(); }
  Trace trace(const Launch& launch, bool capturable) override {
    return trace_kernels(stream(), launch, capturable);
  }
  void profile(const Launch& launch) override { run_profiled(launch); }

 private:
  template <class Operation>
  void apply_to_tensor(const Operation& operation, int64_t count) {
    gpu::apply(operation, count, elements_written_together(operation.tensor.dtype), stream());
  }

  size_t evictor_bytes() const { return kEvictorCacheSizes * info_.l2_bytes; }

  // The set-aside belongs to this process's context: it is no setting of the GPU.
  static void release_pinned_lines() {
    if (pinned_l2_bytes() == 0) return;
    synchronize_device();
    check(cudaCtxResetPersistingL2Cache(), "unpinning L2");
    set_pinned_l2_bytes(0);
  }

  int ordinal_;
  DeviceInfo info_;
  Nvml nvml_{info_.uuid};
  Stream stream_;
  size_t callers_pinned_bytes_ = pinned_l2_bytes();
  EventClock clock_{stream_};
  Buffer evictor_ = allocate(evictor_bytes());
  Buffer scratch_ = allocate(sizeof(gpu::CompareScratch));
};

}  // namespace

std::string cuda_runtime_version() { return version_text(CUDART_VERSION); }

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    throw NoDevice("no NVIDIA driver was found: install one for CUDA ", cuda_runtime_version(),
                   " (in a container, pass --gpus all)");
  }
  if (status == cudaErrorInsufficientDriver) {
    throw NoDevice("the NVIDIA driver supports CUDA ", version_text(driver), ": update it to one for CUDA ",
                   cuda_runtime_version());
  }
  throw NoDevice(cudaGetErrorString(status), ": check nvidia-smi and CUDA_VISIBLE_DEVICES");
}

std::unique_ptr<Device> open_gpu(int ordinal) {
  const int count = count_gpus();
  if (ordinal >= count)
    throw NoDevice("there is no GPU ", ordinal, ": this machine has ", count, ", numbered from 0");
  return std::make_unique<CudaDevice>(ordinal);
}

}  // namespace kbench
