#include "devices/cuda/peak_load.h"

#include <map>

#include "common/cublaslt.h"
#include "devices/cuda/device_kernels.h"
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
  device.apply(Seeding{{operands.get(), shape.in}, normal(0, shape.in == DType::i8 ? 40 : 1)}, operand_count);
  Matmul matmul(shape);
  const auto bind = [&](size_t candidate) {
    matmul.choose(candidate);
    return matmul.bind({.a = operands.get(),
                        .b = operands.get() + bytes_of(shape.in, shape.m * shape.k),
                        .out = out.get(),
                        .workspace = workspace.get(),
                        .stream = device.stream()});
  };

  static std::map<DType, size_t> best;  // a process has one card
  if (!best.contains(shape.in)) {
    Samples times_us;
    for (size_t candidate = 0; candidate < std::min(matmul.candidates(), kCandidates); ++candidate) {
      const Launch launch = bind(candidate);
      launch();
      times_us.push_back(typical_us(device, *device.record({}, {launch}), Cache::warm, 3));
    }
    best[shape.in] = std::ranges::min_element(times_us) - times_us.begin();
  }
  // Blackwell multiplies 4-bit operands at twice the rate of 8-bit ones.
  const double packing = is_packed(dtype) && device.info().major >= 10 ? 2 : 1;
  return {[launch = bind(best[shape.in]), held = std::array{operands, out, workspace}] { launch(); },
          2 * packing * static_cast<double>(shape.m * shape.n * shape.k)};
}

}  // namespace

std::optional<PeakLoad> make_peak_load(Device& device, Unit unit) {
  if (unit.kind == Unit::Kind::cuda_cores) return multiply_adds(device, unit.dtype);
  if (device.info().cublaslt.empty()) return std::nullopt;
  return large_product(device, unit.dtype);
}

}  // namespace kbench
