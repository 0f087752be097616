#include "w4a16/tuned.h"

#include "common/divisor.h"
#include "common/launch.cuh"
#include "tile/global_memory.cuh"
#include "tile/hopper_sync.cuh"
#include "tile/warp_matrix.cuh"
#include "w4a16/fragments.cuh"

namespace kb::w4a16 {
namespace {

struct Params {
  Sizes sizes;
  TilePlan plan;
  SharedLayout layout;
  Divisor token_blocks;
  Divisor team_warps;
  Divisor block_outputs;
  int tiles;
  int k_blocks;
  int groups_of_a_block;
  const uint16_t* a;
  const char* records;
  void* out;
};

// A warp's place in its block and in the result.
struct Place {
  __device__ explicit Place(const Params& params) {
    const int warp = hopper::uniform_warp();
    team = static_cast<int>(params.team_warps.quotient(warp));
    in_team = static_cast<int>(params.team_warps.remainder(warp));
    first_token = static_cast<int>(params.token_blocks.remainder(blockIdx.x)) * params.plan.block_tokens();
    tokens = min(params.sizes.m - first_token, params.plan.block_tokens());
    first_output = static_cast<int>(params.token_blocks.quotient(blockIdx.x)) * params.plan.block_outputs();
  }

  int lane = static_cast<int>(threadIdx.x % kWarp);
  int team;
  int in_team;
  int first_token;  // these three are the block's
  int tokens;
  int first_output;
};

// Where a token's 16-byte word lies in a stage. Odd tokens exchange the halves of each 128 bytes, so that two
// of them cover all the banks.
__device__ int token_offset(int token, int word) { return token * kTokenBytes + (word ^ token % 2 * 4) * 16; }

// A warp's copies into its team's stages: its own records, and its share of the tokens.
template <int kOutputTiles>
class Copier {
 public:
  __device__ __forceinline__ Copier(const Params& params, const Place& place, int record_bytes,
                                    int records_offset)
      : params_(params),
        record_bytes_(record_bytes),
        records_offset_(records_offset + place.lane * 16),
        has_groups_(kLevelBytes + place.lane * 16 < record_bytes),
        own_tokens_(place.tokens - first_token(place)),
        token_offset_(token_offset(first_token(place), place.lane % 16)),
        k_block_(place.team),
        depth_(place.team * kBlockDepth + place.lane % 16 * 8),
        token_(params.a + int64_t{place.first_token + first_token(place)} * params.sizes.k) {
#pragma unroll
    for (int i = 0; i < kOutputTiles; ++i) {
      const int tile =
          min(place.first_output / kTileOutputs + place.in_team * kOutputTiles + i, params.tiles - 1);
      records_[i] =
          params.records + int64_t{tile * params.k_blocks + place.team} * record_bytes + place.lane * 16;
    }
  }

  // As one group of copies, which is empty past the last k-block.
  __device__ __forceinline__ void copy_next(uint32_t stage) {
    if (k_block_ < params_.k_blocks) {
      copy_records(stage + records_offset_);
      copy_tokens(stage + token_offset_);
    }
    commit_copies();
    k_block_ += params_.plan.teams;
  }

 private:
  __device__ static int first_token(const Place& place) { return 2 * place.in_team + place.lane / 16; }

  __device__ __forceinline__ void copy_records(uint32_t target) {
#pragma unroll
    for (const char*& record : records_) {
      copy_async(target, record);
      copy_async(target + kLevelBytes / 2, record + kLevelBytes / 2);
      if (has_groups_) copy_async(target + kLevelBytes, record + kLevelBytes);
      target += record_bytes_;
      record += params_.plan.teams * record_bytes_;
    }
  }

  // A warp copies two at a time. Past the end of K they are zeros.
  __device__ __forceinline__ void copy_tokens(uint32_t target) {
    const bool exists = depth_ < params_.sizes.k;
    const int step = 2 * params_.plan.team_warps;
    const uint16_t* source = token_ + (exists ? depth_ : 0);
#pragma unroll 1
    for (int left = own_tokens_; left > 0; left -= step) {
      copy_async(target, source, exists);
      source += int64_t{step} * params_.sizes.k;
      target += step * kTokenBytes;
    }
    depth_ += params_.plan.teams * kBlockDepth;
  }

  const Params& params_;
  int record_bytes_;
  int records_offset_;
  bool has_groups_;
  int own_tokens_;  // from its first to the block's last
  int token_offset_;
  int k_block_;
  int depth_;
  const uint16_t* token_;
  const char* records_[kOutputTiles];
};

// Adds one k-block to `sums`. Where that is one group, the scale multiplies its sums, which are fewer than
// its weights.
template <class T, bool kIsOneGroup, int kOutputTiles, int kTokenTiles>
__device__ __forceinline__ void multiply_stage(const Params& params, const char* records, int record_bytes,
                                               const char* stage, const int (&token_offsets)[kTokenTiles],
                                               float (&sums)[kOutputTiles][kTokenTiles][4]) {
  const unsigned lane = threadIdx.x % kWarp;
  float unscaled[kOutputTiles][kTokenTiles][4] = {};
  auto& targets = kIsOneGroup ? unscaled : sums;
  uint4 levels[kOutputTiles];
  Group<T> groups[kOutputTiles][2];
#pragma unroll
  for (int slice = 0; slice < kBlockDepth / kSliceDepth; ++slice) {
    uint32_t activations[kTokenTiles][4];
#pragma unroll
    for (int j = 0; j < kTokenTiles; ++j) {
      const auto word =
          *reinterpret_cast<const uint4*>(stage + (token_offsets[j] ^ slice % 2 * 64) + slice / 2 * 128);
      memcpy(activations[j], &word, sizeof word);
    }
#pragma unroll
    for (int i = 0; i < kOutputTiles; ++i) {
      const char* record = records + i * record_bytes;
      if (slice % 2 == 0) levels[i] = reinterpret_cast<const uint4*>(record)[slice / 2 * kWarp + lane];
      if (slice == 0 || !kIsOneGroup) {
        const int group = slice * params.groups_of_a_block / 4;
        const uint2 pair =
            reinterpret_cast<const uint2*>(record + kLevelBytes + group * kGroupBytes)[lane / 4];
        memcpy(groups[i], &pair, sizeof pair);
      }
    }
#pragma unroll
    for (int step = 0; step < 2; ++step) {
#pragma unroll
      for (int i = 0; i < kOutputTiles; ++i) {
        const uint32_t words[] = {levels[i].x, levels[i].y, levels[i].z, levels[i].w};
        const uint32_t word = words[slice % 2 * 2 + step];
        const auto upper = [&](uint32_t bits) {
          return groups[i][0].template dequantise<0, !kIsOneGroup>(bits);
        };
        const auto lower = [&](uint32_t bits) {
          return groups[i][1].template dequantise<4, !kIsOneGroup>(bits);
        };
        const uint32_t weights[] = {upper(word), lower(word), upper(word >> 8), lower(word >> 8)};
#pragma unroll
        for (int j = 0; j < kTokenTiles; ++j)
          multiply_add<T>(targets[i][j], weights, activations[j] + 2 * step);
      }
    }
  }
#pragma unroll
  for (int i = 0; kIsOneGroup && i < kOutputTiles * kTokenTiles * 4; ++i) {
    const int tile = i / 4 / kTokenTiles;
    sums[tile][i / 4 % kTokenTiles][i % 4] +=
        unscaled[tile][i / 4 % kTokenTiles][i % 4] * groups[tile][i % 4 / 2].scale();
  }
}

// Adds the teams' sums in their order.
template <class T, int kOutputTiles, int kTokenTiles>
__device__ __forceinline__ void add_and_store(const Params& params, const Place& place, float* of_teams,
                                              const float (&sums)[kOutputTiles][kTokenTiles][4]) {
  const int pitch = params.layout.sums_pitch;
  const int team_pitch = kTokenTiles * kTileTokens * pitch;
  float* own = of_teams + place.team * team_pitch + place.lane % 4 * 2 * pitch +
               place.in_team * kOutputTiles * kTileOutputs + place.lane / 4;
  __syncthreads();
#pragma unroll
  for (int j = 0; j < kTokenTiles; ++j) {
#pragma unroll
    for (int i = 0; i < kOutputTiles * 4; ++i)
      own[(j * kTileTokens + i % 2) * pitch + i / 2 * 8] = sums[i / 4][j][i % 4];
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < place.tokens * params.block_outputs.value(); i += blockDim.x) {
    const auto token = static_cast<int>(params.block_outputs.quotient(i));
    const auto output = static_cast<int>(params.block_outputs.remainder(i));
    float sum = 0;
#pragma unroll 4
    for (int team = 0; team < params.plan.teams; ++team)
      sum += of_teams[team * team_pitch + token * pitch + output];
    if (place.first_output + output < params.sizes.n) {
      static_cast<T*>(
          params.out)[int64_t{place.first_token + token} * params.sizes.n + place.first_output + output] =
          T(sum);
    }
  }
}

// Blocks that need the same weights are neighbours, so that all but the first find them in L2.
template <class T, bool kIsOneGroup, int kOutputTiles, int kTokenTiles>
__global__ void __launch_bounds__(max_warps(kOutputTiles, kTokenTiles) * kWarp, 1)
    multiply_4_bit(const __grid_constant__ Params params) {
  extern __shared__ __align__(128) char stages[];
  const Place place(params);
  const SharedLayout& layout = params.layout;
  const int record_bytes = kLevelBytes + (kIsOneGroup ? 1 : params.groups_of_a_block) * kGroupBytes;
  const int records_offset = layout.tokens_bytes + place.in_team * kOutputTiles * record_bytes;
  Copier<kOutputTiles> copier(params, place, record_bytes, records_offset);
  const char* ring = stages + place.team * kStages * layout.stage_bytes;
  const uint32_t ring_address = hopper::shared_address(ring);
#pragma unroll 1
  for (int i = 0; i < kStages - 1; ++i) copier.copy_next(ring_address + i * layout.stage_bytes);

  // A lane past the last token reads that one, and its results are dropped.
  int token_offsets[kTokenTiles];
#pragma unroll
  for (int j = 0; j < kTokenTiles; ++j)
    token_offsets[j] = token_offset(min(j * kTileTokens + place.lane / 4, place.tokens - 1), place.lane % 4);
  float sums[kOutputTiles][kTokenTiles][4] = {};
  int free_stage = (kStages - 1) * layout.stage_bytes;
#pragma unroll 1
  for (int k_block = place.team; k_block < params.k_blocks; k_block += params.plan.teams) {
    wait_for_copy_groups<kStages - 2>();
    if (params.plan.team_warps == 1) {
      __syncwarp();
    } else {
      hopper::sync_named(1 + place.team, params.plan.team_warps * kWarp);
    }
    copier.copy_next(ring_address + free_stage);
    const int stage = free_stage == (kStages - 1) * layout.stage_bytes ? 0 : free_stage + layout.stage_bytes;
    multiply_stage<T, kIsOneGroup>(params, ring + stage + records_offset, record_bytes, ring + stage,
                                   token_offsets, sums);
    free_stage = stage;
  }
  add_and_store<T>(params, place, reinterpret_cast<float*>(stages), sums);
}

}  // namespace

Launch bind_tuned(const Sizes& sizes, const void* a, const void* repacked, void* out, const TilePlan& plan,
                  int capability, Stream stream) {
  const Params params{sizes,
                      plan,
                      {sizes, plan},
                      Divisor(ceil_div(sizes.m, plan.block_tokens())),
                      Divisor(plan.team_warps),
                      Divisor(plan.block_outputs()),
                      ceil_div(sizes.n, kTileOutputs),
                      ceil_div(sizes.k, kBlockDepth),
                      kBlockDepth / sizes.group,
                      static_cast<const uint16_t*>(a),
                      static_cast<const char*>(repacked),
                      out};
  void (*kernel)(Params) = nullptr;
  with_16_bit_type(sizes.dtype, [&](auto element) {
    with_constant<1, 2, 3, kMaxOutputTiles>(plan.output_tiles, [&](auto output_tiles) {
      with_constant<1, 2, 4, kMaxTokenTiles>(plan.token_tiles, [&](auto token_tiles) {
        using T = decltype(element);
        constexpr int kOutputTiles = decltype(output_tiles)::value;
        constexpr int kTokenTiles = decltype(token_tiles)::value;
        if constexpr (kOutputTiles * kTokenTiles <= kMaxWarpTiles) {
          // With more accumulators, a second set would spill or would save nothing.
          constexpr bool kScalesSums =
              kTokenTiles < kMaxTokenTiles && kOutputTiles * kTokenTiles < kMaxWarpTiles;
          kernel = sizes.group == kBlockDepth ? multiply_4_bit<T, kScalesSums, kOutputTiles, kTokenTiles>
                                              : multiply_4_bit<T, false, kOutputTiles, kTokenTiles>;
        }
      });
    });
  });
  raise_shared_limit(kernel, max_shared_bytes(capability));
  const LaunchShape shape{ceil_div(sizes.n, plan.block_outputs()) * params.token_blocks.value(),
                          static_cast<unsigned>(plan.teams * plan.team_warps * kWarp),
                          static_cast<size_t>(params.layout.bytes)};
  return [=] { launch_kernel(kernel, shape, stream, params); };
}

}  // namespace kb::w4a16
