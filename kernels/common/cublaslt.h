// cuBLASLt for a row-major out (m,n) = epilogue(a * b), with the best algorithm found by timing.
#pragma once

#include <memory>

#include "kbench/call.h"

namespace kb {

enum class Epilogue { none, bias, gelu_bias };  // cuBLASLt's GELU is the tanh form

// Unless these say otherwise, a is (m,k) and b is (n,k).
struct MatmulShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  DType in = DType::bf16;
  DType out = DType::bf16;
  Epilogue epilogue = Epilogue::none;
  bool fast_accumulation = false;
  bool tf32 = false;
  bool a_is_k_by_m = false;
  bool b_is_k_by_n = false;
  int batch = 1;
  // With c = k / 128 rounded up to a multiple of 4, a's scales are (c,m), and b's are (n / 128, c).
  bool is_block_scaled = false;
};

struct MatmulOperands {
  const void* a = nullptr;
  const void* b = nullptr;
  void* out = nullptr;
  const void* bias = nullptr;  // n values of the output's dtype, or of bf16 when that is e4m3
  // For e4m3 only, in device memory, each 16-byte aligned. All three multiply.
  const float* a_scale = nullptr;
  const float* b_scale = nullptr;
  const float* out_scale = nullptr;
  void* workspace = nullptr;  // Matmul::kWorkspaceBytes
  Stream stream = nullptr;
};

class Matmul {
 public:
  static constexpr size_t kWorkspaceBytes = size_t{32} << 20;

  // Asks the heuristics for candidates. Throws Unsupported when there are none.
  explicit Matmul(const MatmulShape& shape);

  size_t candidates() const;
  void choose(size_t candidate) { chosen_ = candidate; }
  // Times `use`, which binds this object, with every candidate in turn, and chooses the fastest.
  void tune(const Call& call, const Bind& use);

  std::string algorithm() const;
  Launch bind(const MatmulOperands& operands) const;

 private:
  struct Setup;

  std::shared_ptr<const Setup> setup_;
  size_t chosen_ = 0;
};

std::string cublaslt_file();
// Empty where the library is missing.
std::string cublaslt_version();
bool cublaslt_has_block_scales();

}  // namespace kb
