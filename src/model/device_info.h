#pragma once

#include <cstddef>
#include <string>

namespace kbench {

struct DeviceInfo {
  std::string name;
  bool is_gpu = false;
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  size_t memory_bytes = 0;
  size_t l2_bytes = 0;
  std::string uuid{};
  std::string cuda{};
  std::string driver{};
  std::string cublaslt{};
};

}  // namespace kbench
