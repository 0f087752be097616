#include "common/divisor.h"
#include "common/launch.cuh"
#include "paged_decode/tuned.h"
#include "paged_decode/warp_decode.cuh"
#include "paged_decode/with_types.cuh"
#include "tile/hopper_sync.cuh"

namespace kb::paged_decode {
namespace {

struct Params {
  Sizes sizes;
  Tensors tensors;
  Workspace workspace;
  int splits;
  int pages_per_sequence;
  Divisor page;
  Divisor warps_per_split;
  Divisor warps_per_kv_head;
  float scale;
};

__device__ int lane() { return static_cast<int>(threadIdx.x % kWarp); }

__device__ int tiles_of(const Params& params, int sequence) {
  return sequence < params.sizes.batch ? ceil_div(__ldg(params.tensors.lengths + sequence), kTileKeys) : 0;
}

// A tile, by its sequence and its number in that.
struct Position {
  int sequence;
  int tile;
};

// Whole warps call these two, with a lane for each of 32 sequences.
__device__ int count_tiles(const Params& params) {
  int tiles = 0;
  for (int first = 0; first < params.sizes.batch; first += kWarp) tiles += tiles_of(params, first + lane());
  return __reduce_add_sync(~0U, tiles);
}

__device__ Position find_tile(const Params& params, int tile) {
  for (int first = 0;; first += kWarp) {
    const int own = tiles_of(params, first + lane());
    int through_own = own;
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const int earlier = __shfl_up_sync(~0U, through_own, distance);
      if (lane() >= distance) through_own += earlier;
    }
    const int sequences_before = __popc(__ballot_sync(~0U, through_own <= tile));
    if (sequences_before < kWarp)
      return {first + sequences_before, tile - __shfl_sync(~0U, through_own - own, sequences_before)};
    tile -= __shfl_sync(~0U, through_own, kWarp - 1);
  }
}

// A warp's tiles of one sequence.
struct Part {
  int split;
  int kv_head;
  int first_head;
  int heads;
  int sequence;
  int length;
  int first_key;
  int end_key;
};

template <class T, class Cached, int kHeadDim>
__device__ __forceinline__ void decode_part(const Params& params, const Part& part) {
  const Sizes& sizes = params.sizes;
  const Tensors& tensors = params.tensors;
  const int* table = tensors.block_table + int64_t{part.sequence} * params.pages_per_sequence;
  // Past the end, the last key is read again and gets no weight. An unused place may be NaN, and 0 * NaN is
  // NaN.
  const auto place_in_tile = [&](int first_key) {
    const int key = min(first_key + lane() % kTileKeys, part.end_key - 1);
    return __ldg(table + params.page.quotient(key)) * sizes.page +
           static_cast<int>(params.page.remainder(key));
  };
  const auto head_of = [&](const void* cache) -> CachedHead<Cached> {
    return {static_cast<const Cached*>(cache) + part.kv_head * sizes.head_dim,
            sizes.kv_heads * sizes.head_dim, sizes.head_dim};
  };
  const int first_place = place_in_tile(part.first_key);
  int next_place = place_in_tile(part.first_key + kTileKeys);
  const float kv_scale = std::is_same_v<T, Cached> ? 1 : __ldg(tensors.kv_scale);
  const int64_t first_row = int64_t{part.sequence} * sizes.heads + part.first_head;
  WarpDecode<T, Cached, kHeadDim> warp(static_cast<const T*>(tensors.q) + first_row * sizes.head_dim,
                                       part.heads, sizes.head_dim);
  warp.load_keys(head_of(tensors.k_cache), first_place);
  warp.load_values(head_of(tensors.v_cache), first_place);
  // Registers are loaded again as soon as they are used, and the table is read a tile ahead of that.
#pragma unroll 1
  for (int key = part.first_key; key < part.end_key; key += kTileKeys) {
    const int place = next_place;
    next_place = place_in_tile(key + 2 * kTileKeys);
    warp.score_keys();
    warp.load_keys(head_of(tensors.k_cache), place);
    warp.add_values(part.end_key - key, params.scale * kv_scale);
    warp.load_values(head_of(tensors.v_cache), place);
  }

  const bool is_first = part.first_key == 0;
  const bool is_last = part.end_key == part.length;
  if (part.first_head == 0 && lane() == 0) {
    if (is_first) params.workspace.spans[part.sequence].first = part.split;
    if (is_last) params.workspace.spans[part.sequence].last = part.split;
  }
  warp.finish(kv_scale, [&](int head, int channel, const float (&results)[8], float log_sum) {
    if (head >= part.heads || channel >= sizes.head_dim) return;
    if (is_first && is_last)
      return Pack<T, 8>::from(results).store(static_cast<T*>(tensors.out) +
                                             (first_row + head) * sizes.head_dim + channel);
    const int64_t row = first_row + int64_t{part.split} * sizes.heads + head;
    Pack<float, 8>::from(results).store(params.workspace.partial_outs + row * sizes.head_dim + channel);
    if (channel == 0) params.workspace.log_sums[row] = log_sum;
  });
}

template <class T, class Cached, int kHeadDim>
__global__ void __launch_bounds__(kSplitWarps* kWarp, kSplitBlocksPerSm) decode_splits(Params params) {
#if __CUDA_ARCH__ >= 900
  hopper::let_next_kernel_start();
#endif
  const unsigned warp = blockIdx.x * kSplitWarps + hopper::uniform_warp();
  const unsigned in_split = params.warps_per_split.remainder(warp);
  const int first_in_group = static_cast<int>(params.warps_per_kv_head.remainder(in_split)) * kTileHeads;
  Part part{};
  part.split = static_cast<int>(params.warps_per_split.quotient(warp));
  part.kv_head = static_cast<int>(params.warps_per_kv_head.quotient(in_split));
  part.first_head = part.kv_head * params.sizes.group() + first_in_group;
  part.heads = min(params.sizes.group() - first_in_group, kTileHeads);

  // The first splits take one tile more, so that no empty split lies between two that share a sequence.
  const int tiles = count_tiles(params);
  const int longer_splits = tiles % params.splits;
  int tiles_left = tiles / params.splits + (part.split < longer_splits ? 1 : 0);
  if (part.split >= params.splits || tiles_left == 0) return;
  const Position start =
      find_tile(params, part.split * (tiles / params.splits) + min(part.split, longer_splits));
  part.first_key = start.tile * kTileKeys;
  for (part.sequence = start.sequence; tiles_left > 0; ++part.sequence, part.first_key = 0) {
    part.length = __ldg(params.tensors.lengths + part.sequence);
    const int own_tiles = min(ceil_div(part.length - part.first_key, kTileKeys), tiles_left);
    if (own_tiles == 0) continue;
    part.end_key = min(part.first_key + own_tiles * kTileKeys, part.length);
    decode_part<T, Cached, kHeadDim>(params, part);
    tiles_left -= own_tiles;
  }
}

// A weighted mean of partial results, at four channels.
struct Merged {
  attention::RunningMax running;
  float sum;
  float out[4];

  // `values` have been multiplied by `weight` already.
  __device__ void add(float log_scale, float weight, const float* values) {
    const float kept = running.raise_to(log_scale);
    const float scale = fast_exp2(log_scale - running.offset());
    sum = sum * kept + weight * scale;
#pragma unroll
    for (int i = 0; i < 4; ++i) out[i] = out[i] * kept + values[i] * scale;
  }
};

// A block for each head of each sequence. Its warps take the parts in turn.
template <class T>
__global__ void __launch_bounds__(kMaxMergeWarps* kWarp) merge_splits(Params params) {
  static_assert(kMaxTunedHeadDim == 4 * kWarp);
  extern __shared__ float4 shared_words[];
  const Sizes& sizes = params.sizes;
  const unsigned sequence = blockIdx.x / sizes.heads;
  const int channel = 4 * lane();
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int warps = static_cast<int>(blockDim.x / kWarp);
  const bool has_keys = __ldg(params.tensors.lengths + sequence) > 0;
#if __CUDA_ARCH__ >= 900
  hopper::wait_for_previous_kernel();
#endif
  const SplitSpan span = has_keys ? params.workspace.spans[sequence] : SplitSpan{0, -1};
  if (span.first == span.last) return;

  Merged merged{};
  if (channel < sizes.head_dim) {
#pragma unroll 4
    for (int split = span.first + warp; split <= span.last; split += warps) {
      const int64_t row = int64_t{split} * sizes.heads + blockIdx.x;
      const auto part = Pack<float, 4>::load(params.workspace.partial_outs + row * sizes.head_dim + channel);
      const float values[] = {part[0], part[1], part[2], part[3]};
      merged.add(params.workspace.log_sums[row], 1, values);
    }
  }
  auto* of_threads = reinterpret_cast<Merged*>(shared_words);
  of_threads[threadIdx.x] = merged;
  __syncthreads();
  if (warp > 0 || channel >= sizes.head_dim) return;
  for (int other = 1; other < warps; ++other) {
    const Merged& theirs = of_threads[other * kWarp + lane()];
    merged.add(theirs.running.top, theirs.sum, theirs.out);
  }
  for (float& value : merged.out) value = has_keys ? value / merged.sum : 0;
  Pack<T, 4>::from(merged.out)
      .store(static_cast<T*>(params.tensors.out) + int64_t{blockIdx.x} * sizes.head_dim + channel);
}

}  // namespace

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, const SplitPlan& plan,
                  const Workspace& workspace, Stream stream) {
  const Params params{sizes,
                      tensors,
                      workspace,
                      plan.splits,
                      sizes.pages_per_sequence(),
                      Divisor(sizes.page),
                      Divisor(warps_per_split(sizes)),
                      Divisor(ceil_div(sizes.group(), kTileHeads)),
                      attention::base_2_scale(sizes.head_dim)};
  Launch launch;
  with_types(sizes, [&](auto element, auto cached) {
    using T = decltype(element);
    using Cached = decltype(cached);
    const auto decode = sizes.head_dim <= 64 ? decode_splits<T, Cached, 64> : decode_splits<T, Cached, 128>;
    const LaunchShape decoding =
        flat_launch(int64_t{plan.splits} * warps_per_split(sizes) * kWarp, kSplitWarps * kWarp);
    const unsigned threads = plan.merge_warps * kWarp;
    const LaunchShape merging{.grid = static_cast<unsigned>(sizes.batch * sizes.heads),
                              .block = threads,
                              .shared_bytes = threads * sizeof(Merged),
                              .dependent_launch = is_compiled_for_hopper_or_later(merge_splits<T>)};
    launch = [=] {
      launch_kernel(decode, decoding, stream, params);
      launch_kernel(merge_splits<T>, merging, stream, params);
    };
  });
  return launch;
}

}  // namespace kb::paged_decode
