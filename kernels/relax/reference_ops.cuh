// The relax block's operations other than its GEMMs: one plain kernel each, on activations of type T.
#pragma once

#include "common/activations.cuh"
#include "common/launch.cuh"
#include "relax/relax.h"
#include "tile/warp_matrix.cuh"

namespace kb::relax::ops {

constexpr int kPerThread = 4;

template <class T>
__global__ void cast(const float* source, T* destination, int64_t count) {
  if (flat_index() < count) destination[flat_index()] = T(source[flat_index()]);
}

// A warp for each token.
template <class T>
__global__ void layer_norm(Sizes sizes, const float* z, const float* gain, const float* bias, T* out) {
  const int64_t token = flat_index() / kWarp;
  if (token >= sizes.tokens()) return;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const float* row = z + token * sizes.width;
  float sum = 0;
  for (int i = lane; i < sizes.width; i += kWarp) sum += row[i];
  const float mean = sum_lanes(sum) / static_cast<float>(sizes.width);
  float squares = 0;
  for (int i = lane; i < sizes.width; i += kWarp) squares += (row[i] - mean) * (row[i] - mean);
  const float factor = rsqrtf(sum_lanes(squares) / static_cast<float>(sizes.width) + kLayerNormEps);
  for (int i = lane; i < sizes.width; i += kWarp)
    out[token * sizes.width + i] = T((row[i] - mean) * factor * gain[i] + bias[i]);
}

// A few lanes for each head of q and k.
template <class T, int kHead>
__global__ void normalise_heads(Sizes sizes, T* qkv) {
  const int64_t element = flat_index() * kPerThread;
  const int64_t token = element / (2 * sizes.width);
  T* values = qkv + element + token * sizes.width;
  Pack<T, kPerThread> pack{};
  if (token < sizes.tokens()) pack = pack.load(values);
  float squares = 0;
  for (int i = 0; i < kPerThread; ++i) squares += pack[i] * pack[i];
  const float factor = rsqrtf(sum_lanes<kHead / kPerThread>(squares) / kHead + kHeadNormEps);
  float results[kPerThread];
  for (int i = 0; i < kPerThread; ++i) results[i] = pack[i] * factor;
  if (token < sizes.tokens()) pack.from(results).store(values);
}

constexpr int kQueriesPerBlock = 64;

// A thread for each query, with keys and values passing through shared memory. Normalised heads bound the
// scores, so softmax needs no running maximum.
template <class T, int kHead>
__global__ void __launch_bounds__(kQueriesPerBlock) attend(Sizes sizes, const T* qkv, T* mixed) {
  __shared__ __align__(16) float keys[kQueriesPerBlock][kHead];
  __shared__ __align__(16) float values[kQueriesPerBlock][kHead];
  const int sequences = sizes.batch * sizes.heads;
  const int sequence = static_cast<int>(blockIdx.x) % sequences;
  const int first_query =
      static_cast<int>(gridDim.x - 1 - blockIdx.x) / sequences * kQueriesPerBlock;  // longest first
  const int position = min(first_query + static_cast<int>(threadIdx.x), sizes.length - 1);
  const int64_t first_token = int64_t{sequence / sizes.heads} * sizes.length;
  const int column = sequence % sizes.heads * kHead;
  const auto row = [&](int t) { return qkv + (first_token + t) * 3 * sizes.width + column; };

  const auto loaded = Pack<T, kHead>::load(row(position));
  float query[kHead];
  float sums[kHead] = {};
#pragma unroll
  for (int i = 0; i < kHead; ++i) query[i] = loaded[i] * rsqrtf(kHead);
  float total = 0;
  for (int first = 0; first <= first_query; first += kQueriesPerBlock) {
    __syncthreads();
#pragma unroll 8
    for (int i = static_cast<int>(threadIdx.x); i < kQueriesPerBlock * kHead; i += kQueriesPerBlock) {
      const T* source = row(min(first + i / kHead, sizes.length - 1)) + i % kHead;
      keys[i / kHead][i % kHead] = float(source[sizes.width]);
      values[i / kHead][i % kHead] = float(source[2 * sizes.width]);
    }
    __syncthreads();
#pragma unroll 2
    for (int key = 0; key < min(kQueriesPerBlock, position - first + 1); ++key) {
      float score = 0;
#pragma unroll
      for (int i = 0; i < kHead; ++i) score += query[i] * keys[key][i];
      const float share = expf(score);
      total += share;
#pragma unroll
      for (int i = 0; i < kHead; ++i) sums[i] += share * values[key][i];
    }
  }
  if (first_query + static_cast<int>(threadIdx.x) >= sizes.length) return;
#pragma unroll
  for (float& sum : sums) sum /= total;
  Pack<T, kHead>::from(sums).store(mixed + (first_token + position) * sizes.width + column);
}

template <class T>
__global__ void gelu(T* hidden, int64_t count) {
  const int64_t first = flat_index() * kPerThread;
  if (first >= count) return;
  const auto pack = Pack<T, kPerThread>::load(hidden + first);
  float results[kPerThread];
  for (int i = 0; i < kPerThread; ++i) results[i] = plain_gelu_tanh(pack[i]);
  pack.from(results).store(hidden + first);
}

template <class T>
__global__ void update(Sizes sizes, const float* x_in, const T* attention, const T* mlp, float* z) {
  const int64_t i = flat_index();
  if (i >= sizes.tokens() * sizes.width) return;
  z[i] += float(sizes.eps) * (x_in[i] - z[i] + float(attention[i]) + float(mlp[i]) - float(sizes.c) * z[i]);
}

}  // namespace kb::relax::ops
