// Reduces each row and rewrites it, bound by memory: a row is read once, and waits in registers while it is
// reduced.
//
// A warp or less takes a narrow row, a block a wider one, and from sm_90 on a cluster the widest. Threads
// summarise their own elements first, so that a row needs only one barrier. Words lie on 16-byte boundaries
// of the tensor, wherever a row starts, so rows of any width move in whole words but for their two ends.
//
// An Operation has:
// - Summary: floats with a static merge(a, b) and over_lanes(n). Summary{} is of no elements.
// - Loaded and load(span), which issues the loads of a word.
// - mask(loaded, span): that word, with the elements outside the row made harmless.
// - summarise(words, span_of), and finish(summary).
// - Parameters and parameters(span): the kParameterWords more that a word needs, such as its gains.
// - store(span, word, parameters, finished).
#pragma once

#include <cooperative_groups.h>

#include "common/launch.cuh"
#include "common/pack.cuh"
#include "common/rowwise.h"

namespace kb::rowwise {

// One word of a row. With aligned rows it lies wholly inside or outside.
template <class T, bool kAligned>
struct Span {
  static constexpr int kCount = kWordBytes / sizeof(T);
  using Word = Pack<T, kCount>;

  int64_t row;
  int column;  // of its first element, which may lie in the row before
  int width;
  int64_t tensor_elements;

  __device__ int64_t offset() const { return row * width + column; }
  __device__ bool has(int i) const { return kAligned || (column + i >= 0 && column + i < width); }
  __device__ bool is_empty() const { return column >= width; }
  __device__ bool is_whole() const { return kAligned || (column >= 0 && column + kCount <= width); }
  __device__ int count() const {
    if (is_empty()) return 0;
    return kAligned ? kCount : min(column + kCount, width) - max(column, 0);
  }

  __device__ Word load(const T* tensor) const {
    if (kAligned || offset() + kCount <= tensor_elements) return Word::load(tensor + offset());
    return gather(tensor + offset());
  }

  // From a vector as wide as the row, whose words are aligned differently.
  __device__ Word load_by_column(const T* vector) const {
    if constexpr (kAligned) return Word::load_constant(vector + column);
    if (column < 0 || column + 2 * kCount > width) return gather(vector + column);
    const T* aligned = vector + column / kCount * kCount;
    return shifted(Word::load_constant(aligned).words[0], Word::load_constant(aligned + kCount).words[0],
                   static_cast<unsigned>(column % kCount * sizeof(T)));
  }

  __device__ void store(const Word& word, T* tensor) const {
    if (is_whole()) return word.store(tensor + offset());
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (has(i)) tensor[offset() + i] = T(word[i]);
    }
  }

 private:
  __device__ Word gather(const T* first) const {
    float values[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = has(i) ? float(first[i]) : 0;
    return Word::from(values);
  }

  // The 16 bytes that start `bytes` into these 32. Indexing registers by a variable would move them to
  // memory.
  __device__ static Word shifted(uint4 low, uint4 high, unsigned bytes) {
    uint32_t all[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) all[i] = (bytes & 8) != 0 ? all[i + 2] : all[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) all[i] = (bytes & 4) != 0 ? all[i + 1] : all[i];
    const auto part = [&](int i) { return __funnelshift_r(all[i], all[i + 1], bytes % 4 * 8); };
    return {{{part(0), part(1), part(2), part(3)}}};
  }
};

// The same word, as far as the compiler knows a new one. It would otherwise keep the floats that it unpacked
// earlier, in twice the registers.
template <class Word>
__device__ Word still_packed(Word word) {
  uint4& bits = word.words[0];
  asm volatile("" : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w));
  return word;
}

// Over each run of `lanes` neighbouring lanes, which all get the same bits, since `combine` commutes.
template <class Combine>
__device__ float reduce_lanes(float value, unsigned lanes, const Combine& combine) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    if (distance < lanes) value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

__device__ inline float sum_lanes(float value, unsigned lanes) {
  return reduce_lanes(value, lanes, [](float a, float b) { return a + b; });
}

// Each warp leaves its summary in the shared memory of every block of the row, so none reads another's.
template <bool kBlockIsRow, class Summary>
__device__ Summary merge_row(Summary own, unsigned cluster, unsigned rank) {
  __shared__ __align__(16) char storage[kMostCluster * kWarp * sizeof(Summary)];
  auto* of_warps = reinterpret_cast<Summary*>(storage);
  own = own.over_lanes(kBlockIsRow ? kWarp : blockDim.x);
  if (!kBlockIsRow && blockDim.x <= kWarp && cluster == 1) return own;

  const unsigned lane = threadIdx.x % kWarp;
  const unsigned warps = blockDim.x / kWarp;
  Summary* slot = of_warps + rank * warps + threadIdx.x / kWarp;
  if (cluster == 1) {
    if (lane == 0) *slot = own;
    __syncthreads();
  } else {
#if __CUDA_ARCH__ >= 900
    const auto blocks = cooperative_groups::this_cluster();
    blocks.barrier_wait();  // until all have started
    if (lane < cluster) *blocks.map_shared_rank(slot, lane) = own;
    blocks.sync();
#endif
  }
  if (kBlockIsRow) return (lane < warps ? of_warps[lane] : Summary{}).over_lanes(kWarp);
  // Every run of `lanes` lanes does the same work, so that all end with the whole.
  const unsigned count = cluster * warps;
  const unsigned lanes = min(unsigned{kWarp}, 2U << (31 - __clz(static_cast<int>(count) - 1)));
  const unsigned first = lane & (lanes - 1);
  Summary all = first < count ? of_warps[first] : Summary{};
  for (unsigned i = first + kWarp; i < count; i += kWarp) all = Summary::merge(all, of_warps[i]);
  return all.over_lanes(lanes);
}

struct Geometry {
  int rows;
  int width;
  int cluster;
  int passes;
};

// kBlockIsRow promises a row for each block of several warps. The shorter code shows on small and narrow
// rows.
template <class T, int kWords, bool kAligned, bool kBlockIsRow, class Operation>
__global__ void __launch_bounds__(Operation::kMostLanes)
    transform_rows(Geometry geometry, Operation operation) {
  using OwnSpan = Span<T, kAligned>;
  // Where latency counts there are registers to spare, so nothing is left to load after the barrier.
  constexpr bool kLoadsParametersEarly = kWords * Operation::kParameterWords <= 2;
  const auto [rows, width, any_cluster, all_passes] = geometry;
  const int cluster = kBlockIsRow ? 1 : any_cluster;
  const int passes = kWords == 8 ? all_passes : 1;
#if __CUDA_ARCH__ >= 900
  if (cluster > 1) asm volatile("barrier.cluster.arrive.relaxed.aligned;" : : : "memory");
#endif
  const unsigned rank = blockIdx.x & (cluster - 1);
  const int64_t row = kBlockIsRow ? blockIdx.x : table_row();
  const int lead = kAligned ? 0 : static_cast<int>(row * width % OwnSpan::kCount);
  const auto span = [&](int pass, int word) {
    const unsigned index = ((pass * cluster + rank) * kWords + word) * blockDim.x + threadIdx.x;
    return OwnSpan{row, kBlockIsRow || row < rows ? static_cast<int>(index) * OwnSpan::kCount - lead : width,
                   width, int64_t{rows} * width};
  };

  typename OwnSpan::Word words[kWords];
  typename Operation::Parameters parameters[kWords];
  const auto load = [&](int pass) {
    typename Operation::Loaded loaded[kWords] = {};
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if (span(pass, i).is_empty()) continue;
      loaded[i] = operation.load(span(pass, i));
      if (kLoadsParametersEarly) parameters[i] = operation.parameters(span(pass, i));
    }
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = operation.mask(loaded[i], span(pass, i));
  };

  typename Operation::Summary summary;
#pragma unroll 1
  for (int pass = 0; pass < passes; ++pass) {
    load(pass);
    const auto own = operation.summarise(words, [&](int i) { return span(pass, i); });
    summary = pass == 0 ? own : Operation::Summary::merge(summary, own);
  }
  const auto finished = operation.finish(merge_row<kBlockIsRow>(summary, cluster, rank));
  // Backwards, since the last pass is still in registers and the one before it is likeliest to be in L2.
#pragma unroll 1
  for (int pass = passes - 1; pass >= 0; --pass) {
    if (pass < passes - 1) load(pass);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if (span(pass, i).is_empty()) continue;
      operation.store(span(pass, i), words[i],
                      kLoadsParametersEarly ? parameters[i] : operation.parameters(span(pass, i)), finished);
    }
  }
}

template <class T, class Operation>
void launch_rows(const Rows& rows, const Operation& operation, const Plan& plan, Stream stream) {
  LaunchShape shape =
      table_launch(int64_t{plan.cluster} * plan.lanes, rows.count, {plan.lanes, plan.rows_per_block});
  if (plan.cluster > 1) shape.cluster = plan.cluster;
  const Geometry geometry{rows.count, rows.width, plan.cluster, plan.passes};
  const auto launch = [&](auto kernel) { launch_kernel(kernel, shape, stream, geometry, operation); };
  if (!rows.are_aligned()) {
    with_constant<4, 8>(plan.words,
                        [&](auto words) { launch(transform_rows<T, words, false, false, Operation>); });
  } else if (plan.words <= 2 && plan.cluster == 1 && plan.lanes > kWarp) {
    shape.grid = rows.count;
    with_constant<1, 2>(plan.words,
                        [&](auto words) { launch(transform_rows<T, words, true, true, Operation>); });
  } else {
    with_constant<1, 2, 4, 8>(plan.words,
                              [&](auto words) { launch(transform_rows<T, words, true, false, Operation>); });
  }
}

}  // namespace kb::rowwise
