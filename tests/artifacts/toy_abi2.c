/* The fake card's `toy` family through the bare C ABI, version 2. */
#include <kbench/abi.h>

static const kb_tensor* tensor_at(const kb_call* call, size_t index) {
  const kb_tensor* first = call->tensors.items;
  return (const kb_tensor*)((const char*)first + index * first->size);
}

static const kb_error* launch(void* self, const kb_call* call, const void** result) {
  const float* x = tensor_at(call, 0)->data;
  float* out = tensor_at(call, 1)->data;
  float* total = tensor_at(call, 2)->data;
  for (int64_t i = 0; i < tensor_at(call, 0)->extents[0]; ++i) {
    out[i] = 2 * x[i];
    total[i] += x[i];
  }
  return 0;
}

uint32_t kbench_abi_version(void) { return KB_ABI_VERSION; }

const kb_implementation* kb_get_implementation(void) {
  static const kb_implementation own = {.size = sizeof own, .kernel = "toy", .launch = {.run = launch}};
  return &own;
}
