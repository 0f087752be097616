#include "devices/cuda/launch_cost.h"

#include <map>

#include "devices/cuda/device_kernels.h"
#include "devices/cuda/driver.h"
#include "harness/rounds.h"

namespace kbench {
namespace {

double empty_kernel_us(Device& device) {
  const Launch empty = [&] { gpu::wait_at_gate(nullptr, 0, 0, device.stream()); };
  empty();
  return typical_us(device, *device.record({Timer::graph, 100}, {empty}), Cache::warm, 3);
}

// It takes a few tenths of a second. Where there is no room for a context, nothing happens.
void run_another_context(int ordinal) {
  constexpr unsigned kVersionWithParameters = 12050;
  CUcontext context = nullptr;
  if (!call_driver("cuCtxCreate", kVersionWithParameters, &context, static_cast<CUctxCreateParams*>(nullptr),
                   0U, CUdevice{ordinal}))
    return;
  call_driver("cuCtxSynchronize", kVersionWithParameters);
  call_driver("cuCtxDestroy", kVersionWithParameters, context);
}

}  // namespace

void restore_launch_cost(Device& device, int ordinal, bool is_process_fresh) {
  constexpr double kRisen = 1.12;
  static std::map<int, double> usual_us;
  const bool is_known = usual_us.contains(ordinal);
  if (is_known && empty_kernel_us(device) < kRisen * usual_us[ordinal]) return;
  if (is_known || !is_process_fresh) run_another_context(ordinal);
  if (!is_known) usual_us[ordinal] = empty_kernel_us(device);
}

}  // namespace kbench
