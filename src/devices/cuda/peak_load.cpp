#include "devices/cuda/peak_load.h"

#include <map>

#include "common/cublaslt.h"
#include "devices/cuda/device_kernels.h"
#include "devices/cuda/peak_kernels.h"
#include "harness/rounds.h"

namespace kbench {
namespace {

PeakLoad multiply_adds(Device& device, DType dtype) {
  const auto run = [&device, dtype, sink = device.allocate(sizeof(double))] {
    return gpu::multiply_add_at_peak(dtype, device.info().multiprocessors, sink.get(), device.stream());
  };
  // Narrower types share a 32-bit lane.
  return {run, run() * std::max(1, 32 / format_of(dtype).bits)};
}

// Blackwell multiplies 4-bit operands at twice the rate of 8-bit ones.
double packing_gain(const DeviceInfo& info, DType dtype) {
  return is_packed(dtype) && info.major >= 10 ? 2 : 1;
}

// The product that shows the tensor cores' rate for `dtype`, in the fastest mode there is.
MatmulShape product_for(const DeviceInfo& card, DType dtype) {
  MatmulShape shape{.m = 8192, .n = 8192, .k = 4096};
  const bool has_fp8 = card.major > 8 || card.minor >= 9;
  if (dtype == DType::f32 || dtype == DType::f64) {
    shape.in = shape.out = dtype;
    shape.tf32 = dtype == DType::f32;
    shape.m = dtype == DType::f64 ? 2048 : 4096;
  } else if (size_of(dtype) == 1 && has_fp8) {
    shape.in = DType::e4m3;
    shape.fast_accumulation = true;
  } else if (size_of(dtype) == 1) {
    shape.in = DType::i8;
    shape.out = DType::i32;
  }
  return shape;
}

PeakLoad large_product(Device& device, DType dtype) {
  constexpr size_t kCandidates = 3;
  const MatmulShape shape = product_for(device.info(), dtype);
  const int64_t operand_count = (shape.m + shape.n) * shape.k;
  const Buffer operands = device.allocate(bytes_of(shape.in, operand_count));
  const Buffer out = device.allocate(bytes_of(shape.out, shape.m * shape.n));
  const Buffer workspace = device.allocate(Matmul::kWorkspaceBytes);
  // Zeros draw the least power, so the probe does not lower the clock that it is there to measure.
  device.fill(operands.get(), 0, bytes_of(shape.in, operand_count));
  Matmul matmul(shape);
  const auto bind = [&](size_t candidate) {
    matmul.choose(candidate);
    return matmul.bind({.a = operands.get(),
                        .b = operands.get() + bytes_of(shape.in, shape.m * shape.k),
                        .out = out.get(),
                        .workspace = workspace.get(),
                        .stream = device.stream()});
  };

  static std::map<std::pair<std::string, DType>, size_t> best;
  const std::pair key{device.info().name, shape.in};
  if (!best.contains(key)) {
    Samples times_us;
    for (size_t candidate = 0; candidate < std::min(matmul.candidates(), kCandidates); ++candidate) {
      const Launch launch = bind(candidate);
      launch();
      times_us.push_back(typical_us(device, *device.record({}, {launch}), Cache::warm, 3));
    }
    best[key] = std::ranges::min_element(times_us) - times_us.begin();
  }
  return {[launch = bind(best[key]), held = std::array{operands, out, workspace}] { launch(); },
          2 * packing_gain(device.info(), dtype) * static_cast<double>(shape.m * shape.n * shape.k)};
}

}  // namespace

std::optional<PeakLoad> make_peak_load(Device& device, Unit unit) {
  if (unit.kind == Unit::Kind::cuda_cores) return multiply_adds(device, unit.dtype);
  const DeviceInfo& info = device.info();
  // Before Blackwell, 4-bit operands are widened to 8.
  const int bits = std::max(format_of(unit.dtype).bits, 8);
  if (bits <= 32 && info.major == 9) {
    const auto run = [&device, bits] {
      return gpu::wgmma_at_peak(bits, device.info().multiprocessors, device.stream());
    };
    return PeakLoad{run, run()};
  }
  // Data-centre Blackwell reaches its peak only through instructions of its own, which cuBLASLt has.
  if (bits <= 32 && (info.major == 8 || info.major == 12)) {
    const auto run = [&device, bits, sink = device.allocate(sizeof(uint32_t))] {
      return gpu::mma_at_peak(bits, device.info().multiprocessors, sink.get(), device.stream());
    };
    return PeakLoad{run, run() * packing_gain(info, unit.dtype)};
  }
  if (info.cublaslt.empty()) return std::nullopt;
  return large_product(device, unit.dtype);
}

}  // namespace kbench
