// Warpgroup MMAs: accumulators (64,N) += a (64,K) * b (N,K)^T, both operands swizzled tiles in shared
// memory.
//
// Of the accumulators, lane l of warp w holds rows 16w + l/4 and 8 below it. accumulators[4j .. 4j+3] are
// columns 8j + 2(l%4) and the next, of the first row and then of the second.
#pragma once

#include "common/pack.cuh"
#include "tile/hopper.h"
#include "tile/tile_map.h"
#include "tile/wgmma_operands.cuh"

namespace kb::hopper {

#define KB_WGMMA_ASM(N, SHAPE_AND_TYPES, MODIFIERS)                                                       \
  asm volatile(                                                                                           \
      "{\n.reg .pred add;\nsetp.ne.b32 add, %2, 0;\nwgmma.mma_async.sync.aligned.m64n" #N SHAPE_AND_TYPES \
      " {" KB_NAMES_##N "}, %0, %1, add" MODIFIERS ";\n}"                                                 \
      : "+l"(a), "+l"(b), "+r"(accumulate), KB_ACCS_##N)

// The operands whose tiles have K down their columns. Only 16-bit types can.
enum class Transposed { neither, b, both };

#define KB_WGMMA_16_BIT(N, SHAPE_AND_TYPES)                                                           \
  if constexpr (kTransposed == Transposed::neither) KB_WGMMA_ASM(N, SHAPE_AND_TYPES, ", 1, 1, 0, 0"); \
  if constexpr (kTransposed == Transposed::b) KB_WGMMA_ASM(N, SHAPE_AND_TYPES, ", 1, 1, 0, 1");       \
  if constexpr (kTransposed == Transposed::both) KB_WGMMA_ASM(N, SHAPE_AND_TYPES, ", 1, 1, 1, 1")

template <int kColumns>
struct Wgmma;

// One instruction, over 32 bytes of K, on the first N/2 of `accumulators`. float operands are cut to TF32.
#define KB_DEFINE_WGMMA(N)                                                                              \
  template <>                                                                                           \
  struct Wgmma<N> {                                                                                     \
    template <class T, Transposed kTransposed, int kCount>                                              \
    __device__ static void add(float (&accumulators)[kCount], uint64_t a, uint64_t b, int accumulate) { \
      if constexpr (std::is_same_v<T, e4m3>) {                                                          \
        KB_WGMMA_ASM(N, "k32.f32.e4m3.e4m3", ", 1, 1");                                                 \
      } else if constexpr (std::is_same_v<T, float>) {                                                  \
        KB_WGMMA_ASM(N, "k8.f32.tf32.tf32", ", 1, 1");                                                  \
      } else if constexpr (std::is_same_v<T, bf16>) {                                                   \
        KB_WGMMA_16_BIT(N, "k16.f32.bf16.bf16");                                                        \
      } else {                                                                                          \
        KB_WGMMA_16_BIT(N, "k16.f32.f16.f16");                                                          \
      }                                                                                                 \
    }                                                                                                   \
  };

template <int kColumns>
struct IntegerWgmma;

#define KB_DEFINE_INTEGER_WGMMA(N)                                                                    \
  template <>                                                                                         \
  struct IntegerWgmma<N> {                                                                            \
    template <class T, Transposed kTransposed, int kCount>                                            \
    __device__ static void add(int (&accumulators)[kCount], uint64_t a, uint64_t b, int accumulate) { \
      KB_WGMMA_ASM(N, "k32.s32.s8.s8", "");                                                           \
    }                                                                                                 \
  };

// The same with a 16-bit `a` in registers, as warp_matrix.cuh lays out a 16x16 operand for each warp.
template <int kColumns>
struct WgmmaFromRegisters;

// `a` comes after the accumulators, so its names depend on N. %0 only keeps theirs the same as above.
#define KB_REGISTER_WGMMA_ASM(N, A_NAMES, TYPES)                                                   \
  asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %2, 0;\nwgmma.mma_async.sync.aligned.m64n" #N \
               "k16.f32." TYPES " {" KB_NAMES_##N "}, {" A_NAMES "}, %1, add, 1, 1, 1;\n}"         \
               : "+l"(unused), "+l"(b), "+r"(accumulate), KB_ACCS_##N                              \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))

#define KB_DEFINE_REGISTER_WGMMA(N, A_NAMES)                                                               \
  template <>                                                                                              \
  struct WgmmaFromRegisters<N> {                                                                           \
    template <class T>                                                                                     \
    __device__ static void add_transposed(float (&accumulators)[(N) / 2], const uint32_t* a, uint64_t b) { \
      uint64_t unused = 0;                                                                                 \
      int accumulate = 1;                                                                                  \
      if constexpr (std::is_same_v<T, bf16>) {                                                             \
        KB_REGISTER_WGMMA_ASM(N, A_NAMES, "bf16.bf16");                                                    \
      } else {                                                                                             \
        KB_REGISTER_WGMMA_ASM(N, A_NAMES, "f16.f16");                                                      \
      }                                                                                                    \
    }                                                                                                      \
  };

#define KB_ACC(i) "+f"(accumulators[i])
KB_DEFINE_REGISTER_WGMMA(64, "%35, %36, %37, %38")
KB_DEFINE_REGISTER_WGMMA(128, "%67, %68, %69, %70")
KB_DEFINE_WGMMA(8)
KB_DEFINE_WGMMA(16)
KB_DEFINE_WGMMA(24)
KB_DEFINE_WGMMA(32)
KB_DEFINE_WGMMA(40)
KB_DEFINE_WGMMA(48)
KB_DEFINE_WGMMA(56)
KB_DEFINE_WGMMA(64)
KB_DEFINE_WGMMA(72)
KB_DEFINE_WGMMA(80)
KB_DEFINE_WGMMA(88)
KB_DEFINE_WGMMA(96)
KB_DEFINE_WGMMA(104)
KB_DEFINE_WGMMA(112)
KB_DEFINE_WGMMA(120)
KB_DEFINE_WGMMA(128)
KB_DEFINE_WGMMA(136)
KB_DEFINE_WGMMA(144)
KB_DEFINE_WGMMA(152)
KB_DEFINE_WGMMA(160)
KB_DEFINE_WGMMA(168)
KB_DEFINE_WGMMA(176)
KB_DEFINE_WGMMA(184)
KB_DEFINE_WGMMA(192)
KB_DEFINE_WGMMA(200)
KB_DEFINE_WGMMA(208)
KB_DEFINE_WGMMA(216)
KB_DEFINE_WGMMA(224)
KB_DEFINE_WGMMA(232)
KB_DEFINE_WGMMA(240)
KB_DEFINE_WGMMA(248)
KB_DEFINE_WGMMA(256)
#undef KB_ACC

#define KB_ACC(i) "+r"(accumulators[i])
KB_DEFINE_INTEGER_WGMMA(16)
KB_DEFINE_INTEGER_WGMMA(32)
KB_DEFINE_INTEGER_WGMMA(48)
KB_DEFINE_INTEGER_WGMMA(64)
KB_DEFINE_INTEGER_WGMMA(80)
KB_DEFINE_INTEGER_WGMMA(96)
KB_DEFINE_INTEGER_WGMMA(112)
KB_DEFINE_INTEGER_WGMMA(128)
KB_DEFINE_INTEGER_WGMMA(144)
KB_DEFINE_INTEGER_WGMMA(160)
KB_DEFINE_INTEGER_WGMMA(176)
KB_DEFINE_INTEGER_WGMMA(192)
KB_DEFINE_INTEGER_WGMMA(208)
KB_DEFINE_INTEGER_WGMMA(224)
KB_DEFINE_INTEGER_WGMMA(240)
KB_DEFINE_INTEGER_WGMMA(256)
#undef KB_ACC

// 64 rows of a tile. A transposed tile is a run of squares of this size, each 64 of K by 64 of M or N.
constexpr int kWgmmaTileBytes = kWarpgroupRows * kTileRowBytes;

// The descriptor of a tile at a 1024-byte aligned address. In a transposed one, each 128 bytes along M or N
// lie `panel_bytes` after the last.
__device__ inline uint64_t describe_tile(uint32_t address, bool is_transposed = false,
                                         uint32_t panel_bytes = kWgmmaTileBytes) {
  constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
  constexpr uint64_t kEightRowStride = uint64_t{8 * kTileRowBytes / 16} << 32;
  const uint64_t panel_stride = uint64_t{panel_bytes / 16} << 16;
  return kSwizzle128 | kEightRowStride | (is_transposed ? panel_stride : 0) | (address & 0x3ffff) / 16;
}

// Keeps the compiler from moving uses of the first `kUsed` accumulators across this point.
template <int kUsed, class Accumulator, int kCount>
__device__ void pin(Accumulator (&accumulators)[kCount]) {
#pragma unroll
  for (int i = 0; i < kUsed; ++i) {
    if constexpr (std::is_integral_v<Accumulator>) {
      asm volatile("" : "+r"(accumulators[i]) : : "memory");
    } else {
      asm volatile("" : "+f"(accumulators[i]) : : "memory");
    }
  }
}

// These go round the instructions of one group.
__device__ inline void open_wgmma_group() { asm volatile("wgmma.fence.sync.aligned;" : : : "memory"); }
__device__ inline void commit_wgmma_group() {
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

// Starts the MMA of two whole tiles, as one group. For an `a` of several WGMMA tiles of 64 rows,
// `accumulators` has a row for each, which may be longer than `kColumns` need.
template <class T, int kColumns, Transposed kTransposed = Transposed::neither, class Accumulators>
__device__ void start_described_wgmma(Accumulators& accumulators, uint64_t a, uint64_t b, bool accumulate) {
  using Instruction = std::conditional_t<std::is_same_v<T, int8_t>, IntegerWgmma<kColumns>, Wgmma<kColumns>>;
  constexpr int kStepBytes = 32;
  // Two bytes along K are a whole row of a transposed tile.
  constexpr int kStretchOfA = kTransposed == Transposed::both ? kTileRowBytes / 2 : 1;
  constexpr int kStretchOfB = kTransposed != Transposed::neither ? kTileRowBytes / 2 : 1;
  open_wgmma_group();
#pragma unroll
  for (int offset = 0; offset < kTileRowBytes; offset += kStepBytes) {
    const auto add = [&](auto& tile_accumulators, int wgmma_tile) {
      Instruction::template add<T, kTransposed>(
          tile_accumulators, a + (wgmma_tile * kWgmmaTileBytes + offset * kStretchOfA) / 16,
          b + offset * kStretchOfB / 16, accumulate || offset > 0);
    };
    if constexpr (std::rank_v<Accumulators> == 1) {
      add(accumulators, 0);
    } else {
#pragma unroll
      for (int wgmma_tile = 0; wgmma_tile < int{std::extent_v<Accumulators>}; ++wgmma_tile)
        add(accumulators[wgmma_tile], wgmma_tile);
    }
  }
  commit_wgmma_group();
}

// The same, from the tiles' addresses.
template <class T, int kColumns, Transposed kTransposed = Transposed::neither, class Accumulators>
__device__ void start_wgmma(Accumulators& accumulators, uint32_t a_tile, uint32_t b_tile, bool accumulate) {
  start_described_wgmma<T, kColumns, kTransposed>(
      accumulators, describe_tile(a_tile, kTransposed == Transposed::both),
      describe_tile(b_tile, kTransposed != Transposed::neither), accumulate);
}

// Waits for all but the last `kPending` groups.
template <int kPending>
__device__ void wait_for_wgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(kPending) : "memory");
}

}  // namespace kb::hopper
