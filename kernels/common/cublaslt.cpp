#include "common/cublaslt.h"

#include <cublasLt.h>
#include <dlfcn.h>

#include <array>
#include <memory>
#include <numeric>

#include "common/handle.h"

namespace kb {
namespace {

constexpr int kMaxCandidates = 16;

// CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F and BLK128x128_32F, which the headers of 12.8 lack.
constexpr int32_t kScalesOfRuns = 4;
constexpr int32_t kScalesOfSquares = 5;
constexpr size_t kFirstVersionWithBlockScales = 120900;

// Loaded on first use, so that a machine that only reads results need not have it. In a Python process this
// finds the copy that PyTorch has loaded.
void* loaded_library() {
  static void* const handle = dlopen(cublaslt_file().c_str(), RTLD_NOW);
  return handle;
}

void* find_function(const char* name) {
  void* function = loaded_library() == nullptr ? nullptr : dlsym(loaded_library(), name);
  if (function == nullptr)
    throw Unsupported(cublaslt_file(), " was not found: install the CUDA Toolkit's cuBLAS");
  return function;
}

// Each place looks its function up once, so that no timed call does.
#define KB_LT(name)                                                                         \
  [] {                                                                                      \
    static const auto function = reinterpret_cast<decltype(&(name))>(find_function(#name)); \
    return function;                                                                        \
  }()

void destroy_preference(cublasLtMatmulPreference_t preference) {
  KB_LT(cublasLtMatmulPreferenceDestroy)(preference);
}

using Preference = Handle<cublasLtMatmulPreference_t, destroy_preference>;
using Layout = std::shared_ptr<std::remove_pointer_t<cublasLtMatrixLayout_t>>;
using Description = std::shared_ptr<std::remove_pointer_t<cublasLtMatmulDesc_t>>;

void check(cublasStatus_t status, const char* doing) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw DeviceFault("cuBLASLt: ", KB_LT(cublasLtGetStatusString)(status), " (", doing, ")");
}

cublasLtHandle_t library() {
  return handle_of_current_gpu<cublasLtHandle_t>(
      [](cublasLtHandle_t* made) { check(KB_LT(cublasLtCreate)(made), "starting up"); });
}

cudaDataType_t cuda_type(DType dtype) {
  if (dtype == DType::f32) return CUDA_R_32F;
  if (dtype == DType::bf16) return CUDA_R_16BF;
  if (dtype == DType::f16) return CUDA_R_16F;
  if (dtype == DType::e4m3) return CUDA_R_8F_E4M3;
  if (dtype == DType::f64) return CUDA_R_64F;
  if (dtype == DType::i8) return CUDA_R_8I;
  if (dtype == DType::i32) return CUDA_R_32I;
  throw Unsupported("cuBLASLt takes no ", name_of(dtype));
}

// Of the sums, and of the factors alpha and beta.
DType sum_dtype(const MatmulShape& shape) {
  return shape.in == DType::i8 ? DType::i32 : shape.in == DType::f64 ? DType::f64 : DType::f32;
}

cublasComputeType_t compute_type(const MatmulShape& shape) {
  if (shape.in == DType::i8) return CUBLAS_COMPUTE_32I;
  if (shape.in == DType::f64) return CUBLAS_COMPUTE_64F;
  return shape.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// cuBLASLt is column-major, so a row-major matrix is handed over as its transpose.
Layout make_layout(DType dtype, int64_t rows, int64_t columns, int32_t batch) {
  cublasLtMatrixLayout_t raw = nullptr;
  check(KB_LT(cublasLtMatrixLayoutCreate)(&raw, cuda_type(dtype), columns, rows, columns),
        "describing a matrix");
  Layout layout(raw, KB_LT(cublasLtMatrixLayoutDestroy));
  if (batch == 1) return layout;
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    check(KB_LT(cublasLtMatrixLayoutSetAttribute)(raw, attribute, &value, sizeof value),
          "describing a batch");
  };
  set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
  set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, rows * columns);
  return layout;
}

Layout operand_layout(const MatmulShape& shape, int64_t outputs, bool k_first) {
  return make_layout(shape.in, k_first ? shape.k : outputs, k_first ? outputs : shape.k, shape.batch);
}

// Our b is cuBLASLt's A: FP8 is offered only as A^T * B, and the bias runs along A's rows.
Description describe(const MatmulShape& shape, const MatmulOperands& operands) {
  constexpr std::array kEpilogues{CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS,
                                  CUBLASLT_EPILOGUE_GELU_BIAS};
  cublasLtMatmulDesc_t raw = nullptr;
  check(KB_LT(cublasLtMatmulDescCreate)(&raw, compute_type(shape), cuda_type(sum_dtype(shape))),
        "describing a GEMM");
  Description description(raw, KB_LT(cublasLtMatmulDescDestroy));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    check(KB_LT(cublasLtMatmulDescSetAttribute)(raw, attribute, static_cast<const void*>(&value),
                                                sizeof(decltype(value))),
          "describing a GEMM");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, shape.b_is_k_by_n ? CUBLAS_OP_N : CUBLAS_OP_T);
  set(CUBLASLT_MATMUL_DESC_TRANSB, shape.a_is_k_by_m ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, kEpilogues.at(static_cast<size_t>(shape.epilogue)));
  if (shape.fast_accumulation) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t{1});
  if (shape.epilogue != Epilogue::none) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.bias);
  if (operands.b_scale != nullptr) set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, operands.b_scale);
  if (operands.a_scale != nullptr) set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, operands.a_scale);
  if (shape.is_block_scaled) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, kScalesOfSquares);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, kScalesOfRuns);
  }
  if (operands.out_scale != nullptr) set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, operands.out_scale);
  return description;
}

Preference make_preference() {
  cublasLtMatmulPreference_t raw = nullptr;
  check(KB_LT(cublasLtMatmulPreferenceCreate)(&raw), "stating preferences");
  Preference preference(raw);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check(KB_LT(cublasLtMatmulPreferenceSetAttribute)(raw, attribute, &value, sizeof value),
          "stating preferences");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, Matmul::kWorkspaceBytes);
  // Partial sums of a split K stay in fp32, as the families define.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  return preference;
}

}  // namespace

struct Matmul::Setup {
  MatmulShape shape;
  Layout a;
  Layout b;
  Layout addend;  // unused, but an FP8 output must be paired with a bf16 one
  Layout out;
  std::vector<cublasLtMatmulHeuristicResult_t> candidates;
};

Matmul::Matmul(const MatmulShape& shape) {
  auto setup = std::make_shared<Setup>(
      Setup{shape, operand_layout(shape, shape.m, shape.a_is_k_by_m),
            operand_layout(shape, shape.n, shape.b_is_k_by_n),
            make_layout(shape.out == DType::e4m3 ? DType::bf16 : shape.out, shape.m, shape.n, shape.batch),
            make_layout(shape.out, shape.m, shape.n, shape.batch),
            std::vector<cublasLtMatmulHeuristicResult_t>(kMaxCandidates)});
  // The heuristics look at a scale's address, but do not read it.
  alignas(256) static constexpr float kAnyScale = 0;
  const float* scale = shape.is_block_scaled ? &kAnyScale : nullptr;
  int found = 0;
  const cublasStatus_t status = KB_LT(cublasLtMatmulAlgoGetHeuristic)(
      library(), describe(shape, {.a_scale = scale, .b_scale = scale}).get(), setup->b.get(), setup->a.get(),
      setup->addend.get(), setup->out.get(), make_preference().get(), kMaxCandidates,
      setup->candidates.data(), &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status, "asking for algorithms");
  if (found == 0) {
    throw Unsupported("cuBLASLt has no algorithm for this ", name_of(shape.in), " GEMM of ", shape.m, 'x',
                      shape.n, 'x', shape.k, " on this GPU");
  }
  setup->candidates.resize(found);
  setup_ = std::move(setup);
}

size_t Matmul::candidates() const { return setup_->candidates.size(); }

void Matmul::tune(const Call& call, const Bind& use) {
  std::vector<size_t> all(candidates());
  std::iota(all.begin(), all.end(), 0);
  choose(call.fastest(all, [&](size_t candidate) -> Bind {
    return [&, candidate](const Call& copy) {
      choose(candidate);
      return use(copy);
    };
  }));
}

std::string Matmul::algorithm() const {
  const auto read = [&](cublasLtMatmulAlgoConfigAttributes_t attribute) {
    int32_t value = 0;
    size_t written = 0;
    check(KB_LT(cublasLtMatmulAlgoConfigGetAttribute)(&setup_->candidates[chosen_].algo, attribute, &value,
                                                      sizeof value, &written),
          "reading an algorithm");
    return value;
  };
  return concat("cuBLASLt algorithm ", read(CUBLASLT_ALGO_CONFIG_ID), ", tile ",
                read(CUBLASLT_ALGO_CONFIG_TILE_ID), ", stages ", read(CUBLASLT_ALGO_CONFIG_STAGES_ID),
                ", split-K ", read(CUBLASLT_ALGO_CONFIG_SPLITK_NUM), " (candidate ", chosen_ + 1, " of ",
                candidates(), ")");
}

Launch Matmul::bind(const MatmulOperands& operands) const {
  alignas(double) std::array<std::byte, sizeof(double)> one{};
  Output{one.data(), sum_dtype(setup_->shape)}.set(0, 1);
  return [setup = setup_, chosen = chosen_, operands, one, handle = library(),
          description = describe(setup_->shape, operands)] {
    const uint64_t zero = 0;
    const void* addend = setup->shape.out == DType::e4m3 ? nullptr : operands.out;
    check(KB_LT(cublasLtMatmul)(handle, description.get(), one.data(), operands.b, setup->b.get(), operands.a,
                                setup->a.get(), &zero, addend, setup->addend.get(), operands.out,
                                setup->out.get(), &setup->candidates[chosen].algo, operands.workspace,
                                kWorkspaceBytes, operands.stream),
          "multiplying");
  };
}

std::string cublaslt_file() { return concat("libcublasLt.so.", CUBLAS_VER_MAJOR); }

bool cublaslt_has_block_scales() {
  return loaded_library() != nullptr && KB_LT(cublasLtGetVersion)() >= kFirstVersionWithBlockScales;
}

std::string cublaslt_version() {
  if (loaded_library() == nullptr) return {};
  const size_t version = KB_LT(cublasLtGetVersion)();
  return concat(version / 10000, '.', version / 100 % 100, '.', version % 100);
}

}  // namespace kb
