/* The fake card's `toy` family through the bare C ABI. Without FACTOR it exports no implementation. */
#include <kbench/abi.h>

#ifndef VERSION
#define VERSION KB_ABI_VERSION
#endif

uint32_t kbench_abi_version(void) { return VERSION; }

#ifdef FACTOR
static const kb_tensor* tensor_at(const kb_call* call, size_t index) {
  const kb_tensor* first = call->tensors.items;
  return (const kb_tensor*)((const char*)first + index * first->size);
}

static const kb_error* launch(void* self, const kb_call* call, const void** result) {
  const float* x = tensor_at(call, 0)->data;
  float* out = tensor_at(call, 1)->data;
  float* total = tensor_at(call, 2)->data;
  for (int64_t i = 0; i < tensor_at(call, 0)->extents[0]; ++i) {
    out[i] = FACTOR * x[i];
    total[i] += x[i];
  }
  return 0;
}

const kb_implementation* kb_get_implementation(void) {
  static const kb_implementation own = {.size = sizeof own, .launch = {.run = launch}};
  return &own;
}
#endif
