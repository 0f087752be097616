#include "w4a16/tuned.h"

#include "common/launch.cuh"
#include "tile/warp_matrix.cuh"
#include "w4a16/fragments.cuh"

namespace kb::w4a16 {
namespace {

// Past an edge, the last output or value of K is repeated. The first is not stored, and the second meets a
// zero.
__global__ void repack_levels(Sizes sizes, Weights weights, uint32_t* words) {
  const int64_t index = flat_index();
  const int chunks = ceil_div(sizes.k, kChunkDepth);
  const int64_t chunk = index / 4 / kWarp;
  const auto lane = static_cast<int>(index / 4 % kWarp);
  if (chunk / chunks * kTileOutputs >= sizes.n) return;
  uint32_t word = 0;
  for (int bit = 0; bit < 32; bit += 4) {
    const int64_t output = chunk / chunks * kTileOutputs + lane / 4 + int64_t{8} * output_at(bit);
    const int64_t depth =
        chunk % chunks * kChunkDepth + int64_t{lane % 4} * kLaneDepth + index % 4 * 4 + depth_at(bit);
    word |= weights.level(std::min<int64_t>(output, sizes.n - 1) * sizes.k +
                          std::min<int64_t>(depth, sizes.k - 1))
            << bit;
  }
  words[index] = word;
}

template <class T>
__global__ void repack_groups(Sizes sizes, Weights weights, Group<T>* groups) {
  const int64_t index = flat_index();
  const int64_t first_output = index / kTileOutputs / sizes.groups() * kTileOutputs;
  if (first_output >= sizes.n) return;
  const int64_t output =
      std::min<int64_t>(first_output + index % kTileOutputs / 2 + index % 2 * 8, sizes.n - 1);
  const int64_t given = output * sizes.groups() + index / kTileOutputs % sizes.groups();
  groups[index] = Group<T>::of(static_cast<const uint16_t*>(weights.scales)[given], weights.zeros[given]);
}

template <class T>
struct Params {
  Sizes sizes;
  int tiles;
  int chunks;
  int groups;
  int group_shift;
  const T* a;
  const uint4* levels;
  const uint2* scales;
  T* out;
};

// What a lane needs of one chunk.
template <class T, int kOutputTiles, int kTokenTiles>
struct Chunk {
  uint4 levels[kOutputTiles];
  uint2 groups[kOutputTiles];
  Pack<T, kLaneDepth> tokens[kTokenTiles];

  __device__ __forceinline__ void load(const Params<T>& params, int first_tile, int first_token, int chunk) {
    // Far enough to cover memory's latency, which two chunks in registers do not.
    constexpr int kPrefetchedChunks = 4 * kBlockWarps;
    const auto lane = static_cast<int>(threadIdx.x % kWarp);
    const int depth = chunk * kChunkDepth + lane % 4 * kLaneDepth;
    const int group = min(depth >> params.group_shift, params.groups - 1);
#pragma unroll
    for (int i = 0; i < kOutputTiles; ++i) {
      const int tile = min(first_tile + i, params.tiles - 1);
      const uint4* word = params.levels + int64_t{tile * params.chunks + chunk} * kWarp + lane;
      levels[i] = load_once(word);
      groups[i] = __ldg(params.scales + (tile * params.groups + group) * 8 + lane / 4);
      if (chunk + kPrefetchedChunks < params.chunks) prefetch_to_l2(word + kPrefetchedChunks * kWarp);
    }
#pragma unroll
    for (int i = 0; i < kTokenTiles; ++i) {
      const int token = first_token + i * kTileTokens + lane / 4;
      const bool exists = token < params.sizes.m && depth < params.sizes.k;
      tokens[i] = exists
                      ? Pack<T, kLaneDepth>::load_constant(params.a + int64_t{token} * params.sizes.k + depth)
                      : Pack<T, kLaneDepth>{};
    }
  }

  __device__ __forceinline__ void multiply(float (&sums)[kOutputTiles][kTokenTiles][4]) const {
    uint32_t activations[kTokenTiles][4][2];
    memcpy(activations, tokens, sizeof tokens);
#pragma unroll
    for (int step = 0; step < 4; ++step) {
#pragma unroll
      for (int i = 0; i < kOutputTiles; ++i) {
        const uint32_t words[] = {levels[i].x, levels[i].y, levels[i].z, levels[i].w};
        const Group<T> outputs[] = {{groups[i].x}, {groups[i].y}};
        uint32_t weights[4];
#pragma unroll
        for (int r = 0; r < 4; ++r) weights[r] = outputs[output_at(4 * r)].dequantise(words[step] >> 4 * r);
#pragma unroll
        for (int j = 0; j < kTokenTiles; ++j) multiply_add<T>(sums[i][j], weights, activations[j][step]);
      }
    }
  }

  // It leaves L1 to the activations, which other blocks read again.
  __device__ static uint4 load_once(const uint4* source) {
    uint4 word;
    asm volatile("ld.global.nc.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
                 : "l"(source));
    return word;
  }

  __device__ static void prefetch_to_l2(const void* source) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(source));
  }
};

// Adds the warps' sums in their order.
template <class T, int kOutputTiles, int kTokenTiles>
__device__ __forceinline__ void add_and_store(const Params<T>& params, int first_tile, int first_token,
                                              const float (&sums)[kOutputTiles][kTokenTiles][4]) {
  constexpr int kOutputs = kOutputTiles * kTileOutputs;
  __shared__ float of_warps[kBlockWarps][kTileTokens][kOutputs + 4];  // padded against bank conflicts
  const unsigned lane = threadIdx.x % kWarp;
#pragma unroll
  for (int j = 0; j < kTokenTiles; ++j) {
    if (j > 0) __syncthreads();
#pragma unroll
    for (int i = 0; i < kOutputTiles * 4; ++i)
      of_warps[threadIdx.x / kWarp][lane % 4 * 2 + i % 2][i / 2 * 8 + lane / 4] = sums[i / 4][j][i % 4];
    __syncthreads();
    for (auto i = static_cast<int>(threadIdx.x); i < kTileTokens * kOutputs; i += kBlockWarps * kWarp) {
      float sum = 0;
#pragma unroll
      for (const auto& of_warp : of_warps) sum += of_warp[i / kOutputs][i % kOutputs];
      const int token = first_token + j * kTileTokens + i / kOutputs;
      const int output = first_tile * kTileOutputs + i % kOutputs;
      if (token < params.sizes.m && output < params.sizes.n)
        params.out[int64_t{token} * params.sizes.n + output] = T(sum);
    }
  }
}

// Blocks that need the same weights are neighbours, so that all but the first find them in L2.
template <class T, int kOutputTiles, int kTokenTiles>
__global__ void __launch_bounds__(kBlockWarps* kWarp,
                                  kOutputTiles* kTokenTiles <= 6 && kTokenTiles < 4 ? 2 : 1)
    multiply_4_bit(Params<T> params) {
  const unsigned token_blocks = ceil_div(params.sizes.m, kTokenTiles * kTileTokens);
  const auto first_token = static_cast<int>(blockIdx.x % token_blocks) * kTokenTiles * kTileTokens;
  const auto first_tile = static_cast<int>(blockIdx.x / token_blocks) * kOutputTiles;
  Chunk<T, kOutputTiles, kTokenTiles> even;
  Chunk<T, kOutputTiles, kTokenTiles> odd;
  const auto load = [&](auto& into, int chunk) {
    if (chunk < params.chunks) into.load(params, first_tile, first_token, chunk);
  };
  float sums[kOutputTiles][kTokenTiles][4] = {};
  int chunk = static_cast<int>(threadIdx.x / kWarp);
  load(even, chunk);
  load(odd, chunk + kBlockWarps);
#pragma unroll 1
  for (; chunk < params.chunks; chunk += 2 * kBlockWarps) {
    even.multiply(sums);
    load(even, chunk + 2 * kBlockWarps);
    if (chunk + kBlockWarps < params.chunks) odd.multiply(sums);
    load(odd, chunk + 3 * kBlockWarps);
  }
  add_and_store(params, first_tile, first_token, sums);
}

}  // namespace

void launch_repack(const Sizes& sizes, const Weights& weights, const Repacked& repacked, Stream stream) {
  const int64_t tiles = ceil_div(int64_t{sizes.n}, kTileOutputs);
  launch_kernel(repack_levels, flat_launch(tiles * ceil_div(sizes.k, kChunkDepth) * kWarp * 4), stream, sizes,
                weights, static_cast<uint32_t*>(repacked.levels));
  with_16_bit_type(sizes.dtype, [&](auto element) {
    using T = decltype(element);
    launch_kernel(repack_groups<T>, flat_launch(tiles * sizes.groups() * kTileOutputs), stream, sizes,
                  weights, static_cast<Group<T>*>(repacked.groups));
  });
}

void launch_tuned(const Sizes& sizes, const void* a, const Repacked& repacked, void* out,
                  const TilePlan& plan, Stream stream) {
  with_16_bit_type(sizes.dtype, [&](auto element) {
    using T = decltype(element);
    const Params<T> params{sizes,
                           ceil_div(sizes.n, kTileOutputs),
                           ceil_div(sizes.k, kChunkDepth),
                           sizes.groups(),
                           std::countr_zero(static_cast<unsigned>(sizes.group)),
                           static_cast<const T*>(a),
                           static_cast<const uint4*>(repacked.levels),
                           static_cast<const uint2*>(repacked.groups),
                           static_cast<T*>(out)};
    const LaunchShape shape{static_cast<unsigned>(ceil_div(params.tiles, plan.output_tiles)) *
                                ceil_div(sizes.m, plan.token_tiles * kTileTokens),
                            kBlockWarps * kWarp};
    with_constant<1, 2, 3, kMaxOutputTiles>(plan.output_tiles, [&](auto output_tiles) {
      with_constant<1, 2, kMaxTokenTiles>(plan.token_tiles, [&](auto token_tiles) {
        launch_kernel(multiply_4_bit<T, decltype(output_tiles)::value, decltype(token_tiles)::value>, shape,
                      stream, params);
      });
    });
  });
}

}  // namespace kb::w4a16
