#pragma once

#include <kbench/plugin.h>

#include <list>

#include "core/family.h"

namespace kbench {

// A kbench_call, and the storage that it points into.
class AbiCall {
 public:
  AbiCall(const Dims& dims, const std::vector<TensorSpec>& tensors, const DeviceInfo& device);
  AbiCall(const AbiCall&) = delete;
  AbiCall& operator=(const AbiCall&) = delete;

  kbench_call* raw() { return &raw_; }
  kbench_tensor& tensor(size_t index) { return tensors_.at(index); }
  // Throws DeviceFault with the reason that `action` gives.
  void run(kbench_action action, const void* self) const;

 private:
  alignas(128) std::array<std::byte, KBENCH_HOST_STATE_BYTES> host_state_{};
  std::list<std::string> texts_;
  std::vector<kbench_dim> dims_;
  std::vector<kbench_tensor> tensors_;
  kbench_call raw_{};
};

// The library that these come from must stay loaded. They throw UsageError for what it leaves out.
Implementation from_abi(const kbench_implementation& abi, const Family& family, const std::string& name,
                        const Details& details);
// Without its implementations.
Family from_abi(const kbench_family& abi);

}  // namespace kbench
