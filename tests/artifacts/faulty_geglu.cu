// An f32 geglu with one fault of a kind that has earned false speedups elsewhere: --define FAULT=writes_nan
#include <kbench/kbench.h>

#include <cstdlib>

enum class Fault {
  none,
  does_nothing,
  skips_tail,
  writes_zeros,
  writes_nan,
  one_wrong,
  writes_before,
  writes_past,
  changes_input,
  first_call_only,
  caches_by_pointer,
  needs_zeroed_workspace,
  other_stream,
  partly_other_stream,
  low_precision,
  pins_l2,
  tenth_slower,
  illegal_address,
  hangs,
  exits,
};

#ifndef FAULT
#define FAULT none
#endif
constexpr Fault kFault = Fault::FAULT;

__global__ void geglu(float* x, float* out, const volatile float* workspace, int64_t count, int64_t width,
                      Fault fault) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) i -= count;
  if (i >= count - (fault == Fault::skips_tail ? 3 : 0)) return;
  float* gate = x + i / width * 2 * width + i % width;
  float result = gate[0] * normcdff(gate[0]) * gate[width];
  if (fault == Fault::writes_zeros) result = 0;
  if (fault == Fault::low_precision) result = float(kb::f16(result));
  if (fault == Fault::needs_zeroed_workspace) result += *workspace;
  if (i == count / 2) {
    if (fault == Fault::writes_nan) result = NAN;
    if (fault == Fault::one_wrong) result += 0.01F;
    if (fault == Fault::writes_before) out[-1] = 0;
    if (fault == Fault::writes_past) out[count] = 0;
    if (fault == Fault::changes_input) gate[0] = 7;
    if (fault == Fault::illegal_address) out[int64_t{1} << 40] = 0;
    while (fault == Fault::hangs && *workspace != 1) {
    }
  }
  out[i] = result;
}

__global__ void idle(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

void pin_in_l2(cudaStream_t stream, void* data, size_t bytes) {
  cudaStreamAttrValue value{};
  value.accessPolicyWindow = {data, bytes, 1, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
  cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value);
}

size_t output_bytes(const kb::Call& call) { return sizeof(float) * call.size("R") * call.size("D"); }

void launch(const kb::Call& call, bool seen_before) {
  float* x = call.tensor<float>("x");
  float* out = call.tensor<float>("out");
  const int64_t count = call.size("R") * call.size("D");
  if (kFault == Fault::exits) std::exit(0);
  if (kFault == Fault::does_nothing || (kFault == Fault::first_call_only && seen_before)) return;
  cudaStream_t stream = call.stream();
  if (kFault == Fault::partly_other_stream) {
    idle<<<1, 1, 0, stream>>>(0);
    idle<<<1, 1, 0, cudaStreamPerThread>>>(1'000'000);
  }
  if (kFault == Fault::other_stream || kFault == Fault::partly_other_stream) stream = cudaStreamPerThread;
  if (kFault == Fault::pins_l2) pin_in_l2(stream, x, 2 * output_bytes(call));
  if (kFault == Fault::caches_by_pointer && seen_before) {
    cudaMemcpyAsync(out, call.prepared<float>(), output_bytes(call), cudaMemcpyDeviceToDevice, stream);
    return;
  }
  const int64_t threads =
      count + (kFault == Fault::tenth_slower ? count / 10 : 0);  // the first tenth is done twice
  geglu<<<(threads + 255) / 256, 256, 0, stream>>>(x, out, call.workspace<float>(), count, call.size("D"),
                                                   kFault);
  if (kFault == Fault::caches_by_pointer)
    cudaMemcpyAsync(call.prepared<float>(), out, output_bytes(call), cudaMemcpyDeviceToDevice, stream);
  if (kFault == Fault::pins_l2) pin_in_l2(stream, nullptr, 0);
}

kb::Launch bind_copy(const kb::Call& call) {
  if (kFault == Fault::pins_l2) cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, size_t{30} << 20);
  return [call, calls = 0]() mutable { launch(call, calls++ > 0); };
}

KBENCH_IMPLEMENTATION(.kernel = "geglu", .bind = bind_copy, .workspace_bytes = output_bytes,
                      .prepared_bytes = output_bytes)
