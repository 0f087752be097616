// A GEMM bound by the latency of a launch and a load, and then by memory. The persistent GEMM spends
// about a microsecond on barriers and tensor maps, and cannot spread a narrow b over the SMs.
//
// A block takes up to 16 rows of b, and its warps take the lines of K in turn. They load mma's fragments
// straight from memory, 16 bytes to a lane. That permutes K alike in both operands, which changes no dot
// product. The warps' accumulators meet in shared memory, and are added in a fixed order.
#include "common/launch.cuh"
#include "gemm/skinny.h"
#include "tile/warp_matrix.cuh"

namespace kb::gemm {
namespace {

constexpr int kWordBytes = 16;
constexpr int kLanesOfARow = 4;
constexpr int kRowsOfALoad = kWarp / kLanesOfARow;
constexpr int kLoadBytes = kLanesOfARow * kWordBytes;  // of one row
constexpr int kLoadsOfALine = kLineBytes / kLoadBytes;

struct Skinny {
  const char* a;
  const char* b;
  int m;
  int n;
  unsigned row_bytes;
  int tokens;  // of a block
  int columns;
  const void* bias;
  void* out;
};

struct Word {
  uint32_t registers[4];
};

// Blocks on one SM share a through L1. Each word of b is read once, so it must not push a out.
template <bool kIsOfB>
__device__ Word load_word(const char* source, bool is_inside) {
  Word word{};
  auto& [x, y, z, w] = word.registers;
  if (!is_inside) return word;
  if constexpr (kIsOfB) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "l"(source));
  } else {
    asm volatile("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                 : "l"(source));
  }
  return word;
}

// Hopper's mma has no e4m3, so that is widened to f16, which is exact and fills twice the registers.
template <class In>
struct Operand {
  static constexpr bool kWidens = std::is_same_v<In, e4m3>;
  static constexpr int kRegisters = kWidens ? 8 : 4;
  using Multiplied = std::conditional_t<kWidens, f16, In>;

  __device__ static uint32_t register_of(const Word& word, int index) {
    uint32_t value = word.registers[kWidens ? index / 2 : index];
    if constexpr (kWidens) {
      asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(value) : "h"(static_cast<uint16_t>(value >> index % 2 * 16)));
    } else if constexpr (std::is_same_v<In, float>) {
      asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(value) : "f"(__uint_as_float(value)));
    }
    return value;
  }

  // `upper` and `lower` are of b's first and second eight rows.
  template <class Accumulator>
  __device__ static void multiply(Accumulator (&accumulators)[4], const Word& upper, const Word& lower,
                                  const Word& tokens) {
#pragma unroll
    for (int i = 0; i < kRegisters; i += 2) {
      const uint32_t of_b[4] = {register_of(upper, i), register_of(lower, i), register_of(upper, i + 1),
                                register_of(lower, i + 1)};
      const uint32_t of_a[2] = {register_of(tokens, i), register_of(tokens, i + 1)};
      multiply_add<Multiplied>(accumulators, of_b, of_a);
    }
  }
};

// A block's rows of one operand, as one lane sees them.
struct Panel {
  const char* own_row;
  unsigned row_bytes;
  int rows_left;  // from its own on

  __device__ Panel(const char* matrix, int64_t first_row, int rows, unsigned bytes)
      : own_row(matrix + (first_row + threadIdx.x / kLanesOfARow) * bytes),
        row_bytes(bytes),
        rows_left(rows - static_cast<int>(threadIdx.x / kLanesOfARow)) {}

  // For each eight rows, this lane's words of the line from `first_byte`. They are zero past an edge.
  template <bool kIsOfB, int kEights>
  __device__ __forceinline__ void load(Word (&words)[kEights][kLoadsOfALine], unsigned first_byte) const {
    const unsigned own_byte = first_byte + threadIdx.x % kLanesOfARow * kWordBytes;
#pragma unroll
    for (int eight = 0; eight < kEights; ++eight) {
      const char* source = own_row + size_t{row_bytes} * eight * kRowsOfALoad + own_byte;
#pragma unroll
      for (int i = 0; i < kLoadsOfALine; ++i) {
        const bool is_inside = eight * kRowsOfALoad < rows_left && own_byte + i * kLoadBytes < row_bytes;
        words[eight][i] = load_word<kIsOfB>(source + i * kLoadBytes, is_inside);
      }
    }
  }
};

// This warp's share of K. All of a pass's loads are under way before its first MMA.
template <class In, int kLines, class Accumulator, int kFragments>
__device__ __forceinline__ void multiply_lines(Accumulator (&accumulators)[kFragments][4], const Panel& a,
                                               const Panel& b) {
  const unsigned stride = blockDim.y * kLineBytes;
#pragma unroll 1
  for (unsigned first = threadIdx.y * kLineBytes; first < b.row_bytes; first += kLines * stride) {
    Word of_b[kLines][kSkinnyColumns / kRowsOfALoad][kLoadsOfALine];
    Word of_a[kLines][kFragments][kLoadsOfALine];
#pragma unroll
    for (int line = 0; line < kLines; ++line) {
      b.load<true>(of_b[line], first + line * stride);
      a.load<false>(of_a[line], first + line * stride);
    }
    __syncwarp();
#pragma unroll
    for (int load = 0; load < kLines * kLoadsOfALine; ++load) {
      const int line = load / kLoadsOfALine;
      const int i = load % kLoadsOfALine;
#pragma unroll
      for (int fragment = 0; fragment < kFragments; ++fragment)
        Operand<In>::multiply(accumulators[fragment], of_b[line][0][i], of_b[line][1][i],
                              of_a[line][fragment][i]);
    }
  }
}

// One warp's accumulators in shared memory, padded so that its stores miss each other's banks.
template <class Accumulator, int kFragments>
using WarpAccumulators = Accumulator[kFragments * kFragmentTokens][kSkinnyColumns + 4];

template <class In, class Out, int kFragments, int kLines>
__global__ void __launch_bounds__(kMaxSkinnyWarps* kWarp, 1) multiply_skinny(const Skinny params) {
  using Accumulator = std::conditional_t<std::is_same_v<Out, int>, int, float>;
  extern __shared__ uint32_t shared[];
  const int first_column = static_cast<int>(blockIdx.x) * params.columns;
  const int first_token = static_cast<int>(blockIdx.y) * params.tokens;
  const int columns = min(params.columns, params.n - first_column);
  const int tokens = min(params.tokens, params.m - first_token);
  const int first_row = static_cast<int>(blockIdx.z) * params.m + first_token;
  const Panel a(params.a, first_row, tokens, params.row_bytes);
  const Panel b(params.b, static_cast<int>(blockIdx.z) * params.n + first_column, columns, params.row_bytes);

  // A thread finishes one column, of every few tokens.
  const auto thread = static_cast<int>(threadIdx.y * kWarp + threadIdx.x);
  const int column = thread % kSkinnyColumns;
  const bool has_bias = params.bias != nullptr && column < columns;
  const Out bias = has_bias ? __ldg(static_cast<const Out*>(params.bias) + first_column + column) : Out{};

  Accumulator accumulators[kFragments][4] = {};
  multiply_lines<In, kLines>(accumulators, a, b);

  auto* of_warps = reinterpret_cast<WarpAccumulators<Accumulator, kFragments>*>(shared);
  const unsigned own_column = threadIdx.x / kLanesOfARow;
  const unsigned own_token = threadIdx.x % kLanesOfARow * 2;
#pragma unroll
  for (int fragment = 0; fragment < kFragments; ++fragment) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const unsigned token = fragment * kFragmentTokens + own_token + i % 2;
      of_warps[threadIdx.y][token][own_column + i / 2 * kRowsOfALoad] = accumulators[fragment][i];
    }
  }
  __syncthreads();

  if (column >= columns) return;
  const auto warps = static_cast<int>(blockDim.y);
#pragma unroll 1
  for (int token = thread / kSkinnyColumns; token < tokens; token += warps * (kWarp / kSkinnyColumns)) {
    Accumulator total = 0;
#pragma unroll
    for (int warp = 0; warp < kMaxSkinnyWarps; ++warp)
      total += warp < warps ? of_warps[warp][token][column] : 0;
    static_cast<Out*>(params.out)[int64_t{first_row + token} * params.n + first_column + column] =
        Out(total + Accumulator(bias));
  }
}

template <class In, class Out>
auto kernel_for(const SkinnyPlan& plan) {
  if (plan.fragments() == 2)
    return plan.lines_at_once == 1 ? multiply_skinny<In, Out, 2, 1> : multiply_skinny<In, Out, 2, 2>;
  if (plan.lines_at_once == 1) return multiply_skinny<In, Out, 1, 1>;
  return plan.lines_at_once == 2 ? multiply_skinny<In, Out, 1, 2> : multiply_skinny<In, Out, 1, 4>;
}

}  // namespace

void launch_skinny(const Sizes& sizes, const Tensors& tensors, const SkinnyPlan& plan, Stream stream) {
  const auto kernel = sizes.dtype == DType::i8     ? kernel_for<int8_t, int>(plan)
                      : sizes.dtype == DType::e4m3 ? kernel_for<e4m3, bf16>(plan)
                      : sizes.dtype == DType::bf16 ? kernel_for<bf16, bf16>(plan)
                      : sizes.dtype == DType::f16  ? kernel_for<f16, f16>(plan)
                                                   : kernel_for<float, float>(plan);
  const LaunchShape shape{dim3(ceil_div(sizes.n, plan.columns), ceil_div(sizes.m, plan.tokens), sizes.batch),
                          dim3(kWarp, plan.warps),
                          sizeof(WarpAccumulators<float, 1>) * plan.fragments() * plan.warps};
  launch_kernel(kernel, shape, stream,
                Skinny{static_cast<const char*>(tensors.a), static_cast<const char*>(tensors.b), sizes.m,
                       sizes.n, static_cast<unsigned>(bytes_of(sizes.dtype, sizes.k)), plan.tokens,
                       plan.columns, tensors.bias, tensors.out});
}

}  // namespace kb::gemm
