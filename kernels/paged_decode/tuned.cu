#include "common/launch.cuh"
#include "paged_decode/merge.cuh"
#include "paged_decode/splits.cuh"
#include "paged_decode/warp_decode.cuh"
#include "paged_decode/with_types.cuh"
#include "tile/hopper_sync.cuh"

namespace kb::paged_decode {
namespace {

constexpr int kMergeWarps = 4;
constexpr int kMergedAtOnce = 16;

struct Params {
  Sizes sizes;
  Tensors tensors;
  Workspace workspace;
  Divisor splits;
  Divisor page;
  Divisor blocks_per_split;
  Divisor blocks_per_kv_head;
  int group;
  int pages_per_sequence;
  int table_share;  // of a split, if all lengths are full
  float scale;
};

__device__ int lane() { return static_cast<int>(threadIdx.x % kWarp); }

// A block's tiles of one sequence.
struct Segment {
  int split;
  int kv_head;
  int first_head;
  int heads;
  int sequence;
  int length;
  int first_key;
  int end_key;
};

// Leaves the warp's results at the front of its stages: (heads, head_dim), and then their log-sum-exps.
template <class T, class Cached, int kHeadDim>
__device__ __forceinline__ void decode_tiles(const Params& params, const Segment& segment, int first_key,
                                             char* stages) {
  using Tile = CachedTile<Cached, kHeadDim>;
  constexpr int kStageTiles = std::min(kMaxStageBytes / Tile::kBytes, kWarp / kTileKeys);
  const Sizes& sizes = params.sizes;
  const Tensors& tensors = params.tensors;
  const int* table = tensors.block_table + int64_t{segment.sequence} * params.pages_per_sequence;
  const auto tile_stride = static_cast<int>(blockDim.x / kWarp * kTileKeys);
  const int stage_stride = kStageTiles * tile_stride;
  // A lane looks up one key of a stage.
  const auto place_in_stage = [&](int stage_key) {
    const int key = stage_key + lane() / kTileKeys % kStageTiles * tile_stride + lane() % kTileKeys;
    if (key >= segment.end_key) return -1;
    return __ldg(table + params.page.quotient(key)) * sizes.page +
           static_cast<int>(params.page.remainder(key));
  };
  const CachedHead<Cached> cache{
      static_cast<const Cached*>(tensors.k_cache) + segment.kv_head * sizes.head_dim,
      static_cast<const Cached*>(tensors.v_cache) + segment.kv_head * sizes.head_dim,
      sizes.kv_heads * sizes.head_dim, sizes.head_dim};
  const auto for_tiles = [&](int stage, int stage_key, const auto& use) {
#pragma unroll
    for (int i = 0; i < kStageTiles; ++i) {
      const int keys_left = segment.end_key - stage_key - i * tile_stride;
      if (keys_left > 0) use(Tile{stages + stage * kMaxStageBytes + i * Tile::kBytes}, i, keys_left);
    }
  };
  const auto copy_stage = [&](int stage, int stage_key, int place) {
    for_tiles(stage, stage_key, [&](Tile tile, int i, int) { tile.copy(cache, place, i * kTileKeys); });
    commit_copies();
  };

  int places[kStages];
#pragma unroll
  for (int stage = 0; stage < kStages; ++stage)
    places[stage] = place_in_stage(first_key + stage * stage_stride);
  const float kv_scale = std::is_same_v<T, Cached> ? 1 : __ldg(tensors.kv_scale);
  const int64_t first_row = int64_t{segment.sequence} * sizes.heads + segment.first_head;
  WarpDecode<T, Cached, kHeadDim> warp(static_cast<const T*>(tensors.q) + first_row * sizes.head_dim,
                                       segment.heads, sizes.head_dim);
  int next_place = place_in_stage(first_key + kStages * stage_stride);
#pragma unroll
  for (int stage = 0; stage < kStages; ++stage)
    copy_stage(stage, first_key + stage * stage_stride, places[stage]);
#pragma unroll 1
  for (int key = first_key, stage = 0; key < segment.end_key;
       key += stage_stride, stage = (stage + 1) % kStages) {
    wait_for_copy_groups<kStages - 1>();
    __syncwarp();
    for_tiles(stage, key, [&](Tile tile, int, int keys_left) {
      warp.score_keys(tile);
      warp.add_values(tile, keys_left, params.scale * kv_scale);
    });
    __syncwarp();
    // The table is read before the copies, or it would queue behind them.
    const int place = next_place;
    next_place = place_in_stage(key + (kStages + 1) * stage_stride);
    copy_stage(stage, key + kStages * stage_stride, place);
  }
  auto* results = reinterpret_cast<float*>(stages);
  warp.finish(kv_scale, [&](int head, int channel, const float (&values)[8], float log_sum) {
    if (head >= segment.heads || channel >= sizes.head_dim) return;
    Pack<float, 8>::from(values).store(results + head * sizes.head_dim + channel);
    if (channel == 0) results[kTileHeads * sizes.head_dim + head] = log_sum;
  });
}

template <class T, class Cached, int kHeadDim>
__device__ __forceinline__ void decode_segment(const Params& params, const Segment& segment) {
  extern __shared__ __align__(128) char warps_stages[];
  const Sizes& sizes = params.sizes;
  const int warp = hopper::uniform_warp();
  const auto warps = static_cast<int>(blockDim.x / kWarp);
  const int busy_warps = min(warps, ceil_div(segment.end_key - segment.first_key, kTileKeys));
  if (warp < busy_warps)
    decode_tiles<T, Cached, kHeadDim>(params, segment, segment.first_key + warp * kTileKeys,
                                      warps_stages + warp * kWarpBytes);
  __syncthreads();
  const auto* results = reinterpret_cast<const float*>(warps_stages);
  const int channel = 4 * lane();
  for (int head = warp; head < segment.heads && channel < sizes.head_dim; head += warps) {
    const Merged merged =
        merge<kMaxWarps>({results + kTileHeads * sizes.head_dim + head, kWarpBytes / 4,
                          results + head * sizes.head_dim + channel, kWarpBytes / 4, busy_warps});
    int64_t row = int64_t{segment.sequence} * sizes.heads + segment.first_head + head;
    if (segment.first_key == 0 && segment.end_key == segment.length) {
      Pack<T, 4>::from(merged.out)
          .store(static_cast<T*>(params.tensors.out) + row * sizes.head_dim + channel);
      continue;
    }
    row += int64_t{segment.split} * sizes.heads;
    Pack<float, 4>::from(merged.out).store(params.workspace.partial_outs + row * sizes.head_dim + channel);
    if (channel == 0) params.workspace.log_sums[row] = merged.log_sum;
  }
  __syncthreads();
}

// The table is needed only once the lengths are in. Asked for now, the two waits for memory become one.
__device__ void prefetch_indices(const Params& params, int split) {
  constexpr int kSectorInts = 8;
  const auto own = static_cast<int>(threadIdx.x * kSectorInts);
  const int entry = min(split * params.table_share + own, params.sizes.batch * params.pages_per_sequence - 1);
  if (own < params.table_share + kSectorInts) prefetch_to_l1(params.tensors.block_table + entry);
  if (own < params.sizes.batch) prefetch_to_l1(params.tensors.lengths + own);
}

template <class T, class Cached, int kHeadDim>
__global__ void __maxnreg__(128) decode_splits(Params params) {
  Segment segment{};
  segment.split = static_cast<int>(params.blocks_per_split.quotient(blockIdx.x));
  prefetch_indices(params, segment.split);
#if __CUDA_ARCH__ >= 900
  hopper::let_next_kernel_start();
#endif
  const unsigned in_split = params.blocks_per_split.remainder(blockIdx.x);
  const int first_in_group = static_cast<int>(params.blocks_per_kv_head.remainder(in_split)) * kTileHeads;
  segment.kv_head = static_cast<int>(params.blocks_per_kv_head.quotient(in_split));
  segment.first_head = segment.kv_head * params.group + first_in_group;
  segment.heads = min(params.group - first_in_group, kTileHeads);

  const Splits splits(params.tensors.lengths, params.sizes.batch, params.splits);
  int tiles_left = splits.tiles_in(segment.split);
  if (tiles_left == 0) return;
  const Position start = splits.start_of(segment.split);
  segment.first_key = start.tile * kTileKeys;
  for (segment.sequence = start.sequence; tiles_left > 0; ++segment.sequence, segment.first_key = 0) {
    segment.length = __ldg(params.tensors.lengths + segment.sequence);
    const int own_tiles = min(ceil_div(segment.length - segment.first_key, kTileKeys), tiles_left);
    if (own_tiles == 0) continue;
    segment.end_key = min(segment.first_key + own_tiles * kTileKeys, segment.length);
    decode_segment<T, Cached, kHeadDim>(params, segment);
    tiles_left -= own_tiles;
  }
}

// A warp for each head of each split. It merges the sequence that starts in the split before and goes on in
// this one, and shares in zeroing the results of empty sequences.
template <class T>
__global__ void __launch_bounds__(kMergeWarps* kWarp, 1) merge_splits(Params params) {
  static_assert(kMaxTunedHeadDim == 4 * kWarp);
  const Sizes& sizes = params.sizes;
  const auto split = static_cast<int>(blockIdx.y);
  const auto head = static_cast<int>(blockIdx.x * kMergeWarps + threadIdx.x / kWarp);
  const int channel = 4 * lane();
  const auto result_of = [&](int sequence) {
    return static_cast<T*>(params.tensors.out) + (sequence * sizes.heads + head) * sizes.head_dim + channel;
  };
  const bool has_result = head < sizes.heads && channel < sizes.head_dim;
  const Splits splits(params.tensors.lengths, sizes.batch, params.splits);
  for (int sequence = split; has_result && sequence < sizes.batch; sequence += static_cast<int>(gridDim.y)) {
    if (splits.tiles_of(sequence) == 0) Pack<T, 4>{}.store(result_of(sequence));
  }
  const Position start = splits.tiles_in(split) > 0 ? splits.start_of(split) : Position{};
  const bool merges = start.tile > 0 && start.tile <= splits.tiles_in(split - 1);
  const int last_tile = splits.first_tile(split) - start.tile + splits.tiles_of(start.sequence) - 1;
  const int count = merges ? splits.split_of(last_tile) - split + 2 : 0;
#if __CUDA_ARCH__ >= 900
  // The first split always waits, so that the call cannot end before its first kernel.
  if (merges || split == 0) hopper::wait_for_previous_kernel();
#endif
  if (!merges || !has_result) return;
  const int64_t row = (int64_t{split} - 1 + start.sequence) * sizes.heads + head;
  const Parts parts{params.workspace.log_sums + row, sizes.heads,
                    params.workspace.partial_outs + row * sizes.head_dim + channel,
                    sizes.heads * sizes.head_dim, count};
  Pack<T, 4>::from(merge<kMergedAtOnce>(parts).out).store(result_of(start.sequence));
}

}  // namespace

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, const SplitPlan& plan,
                  const Workspace& workspace, Stream stream) {
  const Params params{sizes,
                      tensors,
                      workspace,
                      Divisor(plan.splits),
                      Divisor(sizes.page),
                      Divisor(blocks_per_split(sizes)),
                      Divisor(ceil_div(sizes.group(), kTileHeads)),
                      sizes.group(),
                      sizes.pages_per_sequence(),
                      static_cast<int>(sizes.pages() / plan.splits),
                      attention::base_2_scale(sizes.head_dim)};
  Launch launch;
  with_types(sizes, [&](auto element, auto cached) {
    using T = decltype(element);
    using Cached = decltype(cached);
    const auto decode = sizes.head_dim <= 64 ? decode_splits<T, Cached, 64> : decode_splits<T, Cached, 128>;
    const LaunchShape decoding{static_cast<unsigned>(plan.splits * blocks_per_split(sizes)),
                               static_cast<unsigned>(plan.warps * kWarp),
                               static_cast<size_t>(plan.warps * kWarpBytes)};
    allow_shared_bytes(decode, plan.warps_of_an_sm * kWarpBytes);
    allow_shared_bytes(merge_splits<T>, 0);
    const LaunchShape merging{.grid = dim3(ceil_div(sizes.heads, kMergeWarps), plan.splits),
                              .block = kMergeWarps * kWarp,
                              .dependent_launch = is_compiled_for_hopper_or_later(merge_splits<T>)};
    launch = [=] {
      launch_kernel(decode, decoding, stream, params);
      launch_kernel(merge_splits<T>, merging, stream, params);
    };
  });
  return launch;
}

}  // namespace kb::paged_decode
