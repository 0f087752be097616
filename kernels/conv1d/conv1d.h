// Causal depthwise convolution with state:
//   out[b,t,c] = silu(bias[c] + sum over i of w[c,i] * history[b,t+i,c]), history = state followed by x.
#pragma once

#include <cuda_bf16.h>

#include <vector>

#include "common/tiling.h"
#include "kbench/dtype.h"

namespace kb::conv1d {

struct Sizes {
  int batch = 1;
  int steps = 1;
  int channels = 1;
  int taps = 4;
  int head_channels = 0;  // of q, and of k, when the output is split; v has the rest
  bool silu = true;
  bool in_place = true;  // there is a state, and the new one replaces it
};

// Pointers must be 16-byte aligned.
struct Tensors {
  const __nv_bfloat16* x = nullptr;
  const __nv_bfloat16* w = nullptr;
  const __nv_bfloat16* bias = nullptr;   // may be null
  const __nv_bfloat16* state = nullptr;  // null: history starts with zeros
  __nv_bfloat16* new_state = nullptr;    // may be null, or the same as `state`
  __nv_bfloat16* q = nullptr;
  __nv_bfloat16* k = nullptr;
  __nv_bfloat16* rest = nullptr;  // v, or the whole output

  KB_HD __nv_bfloat16* output(int part) const { return part == 0 ? q : part == 1 ? k : rest; }
};

// Where a channel of the output goes: part 0, 1 or 2 is q, k or the rest.
struct Destination {
  int part;
  int column;
  int width;
};

KB_HD inline Destination destination_of(const Sizes& sizes, int channel) {
  const int head = sizes.head_channels;
  if (channel >= 2 * head) return {2, channel - 2 * head, sizes.channels - 2 * head};
  return channel < head ? Destination{0, channel, head} : Destination{1, channel - head, head};
}

enum class Kernel { general, decode, short_rows };
constexpr int kShortChannels = 2;  // of a thread of that kernel

// Each thread of the tuned kernel computes `steps` by `channels` outputs.
struct TilePlan {
  int channels = 1;
  int steps = 1;
  BlockShape block;
  Kernel kernel = Kernel::general;

  bool operator==(const TilePlan&) const = default;
};

// The tiles worth timing, likeliest first. All give the same bits.
std::vector<TilePlan> rank_tiles(const Sizes& sizes, int multiprocessors);
void launch_tuned(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream);
void launch_decode(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream);
void launch_short(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream);
void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream);

}  // namespace kb::conv1d
