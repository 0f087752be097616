// Warpgroup matrix products: sums (64,N) += a (64,K) * b (N,K)^T, both operands swizzled tiles in shared
// memory.
//
// Of the sums, lane l of warp w holds rows 16w + l/4 and 8 below it. sums[4j .. 4j+3] are columns
// 8j + 2(l%4) and the next, of the first row and then of the second.
#pragma once

#include "common/hopper.h"
#include "common/pack.cuh"
#include "common/tile_map.h"

namespace kb::hopper {

// PTX wants every register spelled out, in the text and among the operands.
#define KB_NAMES_8 "%3, %4, %5, %6"
#define KB_NAMES_16 KB_NAMES_8 ", %7, %8, %9, %10"
#define KB_NAMES_24 KB_NAMES_16 ", %11, %12, %13, %14"
#define KB_NAMES_32 KB_NAMES_24 ", %15, %16, %17, %18"
#define KB_NAMES_48 KB_NAMES_32 ", %19, %20, %21, %22, %23, %24, %25, %26"
#define KB_NAMES_64 KB_NAMES_48 ", %27, %28, %29, %30, %31, %32, %33, %34"
#define KB_NAMES_96 \
  KB_NAMES_64 ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define KB_NAMES_112 KB_NAMES_96 ", %51, %52, %53, %54, %55, %56, %57, %58"
#define KB_NAMES_128 KB_NAMES_112 ", %59, %60, %61, %62, %63, %64, %65, %66"
#define KB_NAMES_160 \
  KB_NAMES_128 ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define KB_NAMES_192 \
  KB_NAMES_160 ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define KB_NAMES_224 \
  KB_NAMES_192       \
  ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114"
#define KB_NAMES_256 \
  KB_NAMES_224       \
  ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"
#define KB_FOUR(i) KB_SUM(i), KB_SUM((i) + 1), KB_SUM((i) + 2), KB_SUM((i) + 3)
#define KB_EIGHT(i) KB_FOUR(i), KB_FOUR((i) + 4)
#define KB_THIRTY_TWO(i) KB_EIGHT(i), KB_EIGHT((i) + 8), KB_EIGHT((i) + 16), KB_EIGHT((i) + 24)
#define KB_SUMS_8 KB_FOUR(0)
#define KB_SUMS_16 KB_EIGHT(0)
#define KB_SUMS_24 KB_SUMS_16, KB_FOUR(8)
#define KB_SUMS_32 KB_SUMS_16, KB_EIGHT(8)
#define KB_SUMS_48 KB_SUMS_32, KB_EIGHT(16)
#define KB_SUMS_64 KB_THIRTY_TWO(0)
#define KB_SUMS_96 KB_SUMS_64, KB_EIGHT(32), KB_EIGHT(40)
#define KB_SUMS_112 KB_SUMS_96, KB_EIGHT(48)
#define KB_SUMS_128 KB_SUMS_64, KB_THIRTY_TWO(32)
#define KB_SUMS_160 KB_SUMS_128, KB_EIGHT(64), KB_EIGHT(72)
#define KB_SUMS_192 KB_SUMS_128, KB_THIRTY_TWO(64)
#define KB_SUMS_224 KB_SUMS_192, KB_EIGHT(96), KB_EIGHT(104)
#define KB_SUMS_256 KB_SUMS_192, KB_THIRTY_TWO(96)

#define KB_WGMMA_ASM(N, SHAPE_AND_TYPES, MODIFIERS)                                                       \
  asm volatile(                                                                                           \
      "{\n.reg .pred add;\nsetp.ne.b32 add, %2, 0;\nwgmma.mma_async.sync.aligned.m64n" #N SHAPE_AND_TYPES \
      " {" KB_NAMES_##N "}, %0, %1, add" MODIFIERS ";\n}"                                                 \
      : "+l"(a), "+l"(b), "+r"(accumulate), KB_SUMS_##N)

// The operands whose tiles have K down their columns. Only 16-bit types can.
enum class Transposed { neither, b, both };

#define KB_WGMMA_16_BIT(N, SHAPE_AND_TYPES)                                                           \
  if constexpr (kTransposed == Transposed::neither) KB_WGMMA_ASM(N, SHAPE_AND_TYPES, ", 1, 1, 0, 0"); \
  if constexpr (kTransposed == Transposed::b) KB_WGMMA_ASM(N, SHAPE_AND_TYPES, ", 1, 1, 0, 1");       \
  if constexpr (kTransposed == Transposed::both) KB_WGMMA_ASM(N, SHAPE_AND_TYPES, ", 1, 1, 1, 1")

// One instruction, over 32 bytes of K. float operands are cut to TF32.
#define KB_DEFINE_WGMMA(N)                                                                \
  template <class T, Transposed kTransposed = Transposed::neither>                        \
  __device__ void wgmma(float (&sums)[(N) / 2], uint64_t a, uint64_t b, int accumulate) { \
    if constexpr (std::is_same_v<T, e4m3>) {                                              \
      KB_WGMMA_ASM(N, "k32.f32.e4m3.e4m3", ", 1, 1");                                     \
    } else if constexpr (std::is_same_v<T, float>) {                                      \
      KB_WGMMA_ASM(N, "k8.f32.tf32.tf32", ", 1, 1");                                      \
    } else if constexpr (std::is_same_v<T, bf16>) {                                       \
      KB_WGMMA_16_BIT(N, "k16.f32.bf16.bf16");                                            \
    } else {                                                                              \
      KB_WGMMA_16_BIT(N, "k16.f32.f16.f16");                                              \
    }                                                                                     \
  }

#define KB_DEFINE_INTEGER_WGMMA(N)                                                      \
  template <class T, Transposed kTransposed>                                            \
  __device__ void wgmma(int (&sums)[(N) / 2], uint64_t a, uint64_t b, int accumulate) { \
    KB_WGMMA_ASM(N, "k32.s32.s8.s8", "");                                               \
  }

#define KB_SUM(i) "+f"(sums[i])
KB_DEFINE_WGMMA(8)
KB_DEFINE_WGMMA(16)
KB_DEFINE_WGMMA(24)
KB_DEFINE_WGMMA(32)
KB_DEFINE_WGMMA(48)
KB_DEFINE_WGMMA(64)
KB_DEFINE_WGMMA(96)
KB_DEFINE_WGMMA(112)
KB_DEFINE_WGMMA(128)
KB_DEFINE_WGMMA(160)
KB_DEFINE_WGMMA(192)
KB_DEFINE_WGMMA(224)
KB_DEFINE_WGMMA(256)
#undef KB_SUM

#define KB_SUM(i) "+r"(sums[i])
KB_DEFINE_INTEGER_WGMMA(64)
KB_DEFINE_INTEGER_WGMMA(128)
KB_DEFINE_INTEGER_WGMMA(192)
KB_DEFINE_INTEGER_WGMMA(256)
#undef KB_SUM

// 64 rows of a tile. A transposed tile is a run of squares of this size, each 64 of K by 64 of M or N.
constexpr int kStripBytes = kWarpgroupRows * kTileRowBytes;

// The descriptor of a tile at a 1024-byte aligned address.
__device__ inline uint64_t describe_tile(uint32_t address, bool is_transposed = false) {
  constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
  constexpr uint64_t kEightRowStride = uint64_t{8 * kTileRowBytes / 16} << 32;
  constexpr uint64_t kSquareStride = uint64_t{kStripBytes / 16} << 16;
  return kSwizzle128 | kEightRowStride | (is_transposed ? kSquareStride : 0) | (address & 0x3ffff) / 16;
}

// Keeps the compiler from moving uses of the sums across this point.
template <int kCount>
__device__ void pin(float (&sums)[kCount]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum) : : "memory");
}

template <int kCount>
__device__ void pin(int (&sums)[kCount]) {
#pragma unroll
  for (int& sum : sums) asm volatile("" : "+r"(sum) : : "memory");
}

// Starts the product of two whole tiles, as one group. For an `a` of several strips of 64 rows, `sums` has a
// row for each.
template <class T, Transposed kTransposed = Transposed::neither, class Sums>
__device__ void start_product(Sums& sums, uint32_t a_tile, uint32_t b_tile, bool accumulate) {
  constexpr int kStepBytes = 32;
  // Two bytes along K are a whole row of a transposed tile.
  constexpr int kStretchOfA = kTransposed == Transposed::both ? kTileRowBytes / 2 : 1;
  constexpr int kStretchOfB = kTransposed != Transposed::neither ? kTileRowBytes / 2 : 1;
  const uint64_t a = describe_tile(a_tile, kStretchOfA > 1);
  const uint64_t b = describe_tile(b_tile, kStretchOfB > 1);
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
#pragma unroll
  for (int offset = 0; offset < kTileRowBytes; offset += kStepBytes) {
    const auto add = [&](auto& strip_sums, int strip) {
      wgmma<T, kTransposed>(strip_sums, a + (strip * kStripBytes + offset * kStretchOfA) / 16,
                            b + offset * kStretchOfB / 16, accumulate || offset > 0);
    };
    if constexpr (std::rank_v<Sums> == 1) {
      add(sums, 0);
    } else {
#pragma unroll
      for (int strip = 0; strip < int{std::extent_v<Sums>}; ++strip) add(sums[strip], strip);
    }
  }
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

// Waits for all but the last `kPending` groups.
template <int kPending>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(kPending) : "memory");
}

}  // namespace kb::hopper
