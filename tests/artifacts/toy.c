/* The fake card's `toy` family through the bare C ABI, with nothing but `launch`. */
#include <kbench/plugin.h>

#ifndef VERSION
#define VERSION KBENCH_ABI_VERSION
#endif

static const char* launch(const void* self, const kbench_call* call) {
  const float* x = call->tensors[0].data;
  float* out = call->tensors[1].data;
  float* total = call->tensors[2].data;
  for (int64_t i = 0; i < call->tensors[0].extents[0]; ++i) {
    out[i] = *(const float*)self * x[i];
    total[i] += x[i];
  }
  return 0;
}

uint32_t kbench_abi_version(void) { return VERSION; }

#ifdef FACTOR
const kbench_implementation* kbench_get_implementation(void) {
  static const float factor = FACTOR;
  static const kbench_implementation own = {.self = &factor, .launch = launch};
  return &own;
}
#endif
