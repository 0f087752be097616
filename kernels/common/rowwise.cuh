// Reduces each row and rewrites it, bound by memory: a row is read once, and waits in registers and then in
// shared memory while it is reduced.
//
// A warp or less takes a narrow row, a block a wider one, and from sm_90 on a cluster the widest. Threads
// summarise their own elements first, so that a row needs only one barrier. Words lie on 16-byte boundaries
// of the tensor, wherever a row starts. The few elements at a row's two ends take a thread each.
//
// An Operation has these, for spans of a word or of one element:
// - kBudget.
// - Summary: floats with a static merge(a, b) and over_lanes(n). Summary{} is of no elements.
// - load(span), which issues the loads, and hold(loaded, span), the word to keep. An empty span loads zeros.
// - summarise(words, span_of), and finish(summary).
// - parameters(span): the kParameterWords more that a word needs, such as its gains.
// - store(span, word, parameters, finished).
#pragma once

#include "common/launch.cuh"
#include "common/pack.cuh"
#include "common/rowwise.h"
#include "tile/hopper_sync.cuh"

namespace kb::rowwise {

// Neighbouring elements of a row, which lie wholly inside it or are empty.
template <class T, int kElements, bool kAlignedRows>
struct Span {
  static constexpr int kCount = kElements;
  using Word = Pack<T, kCount>;

  int64_t row;
  int column;
  int width;

  __device__ bool is_empty() const { return column >= width; }
  __device__ Word load(const T* tensor) const { return Word::load(tensor + row * width + column); }
  __device__ void store(const Word& word, T* tensor) const { word.store(tensor + row * width + column); }

  // From a vector as wide as the row, whose words may be aligned differently.
  __device__ Word load_by_column(const T* vector) const {
    if constexpr (kAlignedRows || kCount == 1) {
      return Word::load_constant(vector + column);
    } else {
      const unsigned bytes = column * sizeof(T) % sizeof(uint2);
      const auto* first = reinterpret_cast<const uint2*>(vector) + column / (kCount / 2);
      const uint2 loaded[3] = {__ldg(first), __ldg(first + 1), __ldg(first + 2)};
      uint32_t all[6];
      memcpy(all, loaded, sizeof all);
      // Indexing registers by a variable would move them to memory.
#pragma unroll
      for (int i = 0; i < 5; ++i) all[i] = bytes >= 4 ? all[i + 1] : all[i];
      const auto part = [&](int i) { return __funnelshift_r(all[i], all[i + 1], bytes % 4 * 8); };
      return {{{part(0), part(1), part(2), part(3)}}};
    }
  }
};

// The elements of a row that come before its first word.
template <int kCount, bool kAligned, class Row>
__device__ int head_of(Row row, int width) {
  return kAligned ? 0 : static_cast<int>(-row * width & (kCount - 1));
}

// The words of a cache line that come before a row's first.
template <int kCount, class Row>
__device__ int skew_of(Row row, int width, int head) {
  return static_cast<int>((row * width + head) / kCount) & (kLineWords - 1);
}

// The head's elements go to the first threads, and those after the row's last word to the next.
__device__ inline int end_column(int thread, int head, int elements_in_words) {
  return thread < head ? thread : thread + elements_in_words;
}

// The same word, as far as the compiler knows a new one. It would otherwise keep the floats that it unpacked
// earlier, in twice the registers.
template <class Word>
__device__ Word still_packed(Word word) {
  if constexpr (sizeof word == kWordBytes) {
    uint4& bits = word.words[0];
    asm volatile("" : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w));
  }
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

// Where the warps of a row meet. In a cluster, each warp sends its summary to every block, and a barrier
// there counts the bytes. The cluster's own barrier would wait for memory, and empty L1.
template <class Summary>
struct ReductionBuffer {
  static constexpr unsigned kFloats = sizeof(Summary) / sizeof(float);

  uint64_t full;
  float of_warps[kMaxCluster * kWarp][kFloats];  // shared memory cannot hold a type with initialisers

  __device__ Summary& operator[](unsigned warp) { return *reinterpret_cast<Summary*>(of_warps[warp]); }

  // Of the first `count` warps. Every run of `lanes` lanes does the same work, so that all end with the
  // whole.
  __device__ __forceinline__ Summary merge(unsigned count, unsigned lanes) {
    const unsigned first = threadIdx.x % kWarp & (lanes - 1);
    Summary all = first < count ? (*this)[first] : Summary{};
    for (unsigned i = first + kWarp; i < count; i += kWarp) all = Summary::merge(all, (*this)[i]);
    return all.over_lanes(lanes);
  }
};

// A warp can be one row ahead of another, so a block that takes several rows alternates between its reduction
// buffers.
constexpr int kReductionBuffersInTurn = 2;

template <class... ReductionBuffers>
__device__ void open_to_cluster([[maybe_unused]] ReductionBuffers&... reduction_buffers) {
#if __CUDA_ARCH__ >= 900
  if (threadIdx.x == 0) {
    (hopper::Barrier{hopper::shared_address(&reduction_buffers.full)}.init(1), ...);
    hopper::publish_barriers();
  }
  __syncwarp();
  hopper::cluster_arrive();
#endif
}

// `turn` counts the block's earlier rows.
template <class Summary>
__device__ void exchange_in_cluster([[maybe_unused]] const Summary& own,
                                    [[maybe_unused]] ReductionBuffer<Summary>& reduction_buffer,
                                    [[maybe_unused]] unsigned cluster, [[maybe_unused]] unsigned slot,
                                    [[maybe_unused]] unsigned turn) {
#if __CUDA_ARCH__ >= 900
  const hopper::Barrier full{hopper::shared_address(&reduction_buffer.full)};
  const unsigned block = threadIdx.x % kWarp;
  if (turn == 0) hopper::cluster_wait();  // until every block's reduction buffer is open
  if (threadIdx.x == 0) full.arrive_expecting(cluster * (blockDim.x / kWarp) * sizeof own);
  if (block < cluster) {
#pragma unroll
    for (unsigned i = 0; i < ReductionBuffer<Summary>::kFloats; ++i) {
      hopper::send(hopper::in_block(hopper::shared_address(&reduction_buffer.of_warps[slot][i]), block),
                   full.of_block(block), reinterpret_cast<const float*>(&own)[i]);
    }
  }
  full.wait(turn / kReductionBuffersInTurn % 2);  // only shared memory was sent, so L1 may stay
#endif
}

template <bool kBlockIsRow, class Summary>
__device__ Summary merge_row(Summary own, ReductionBuffer<Summary>& of_warps, unsigned cluster,
                             unsigned rank) {
  own = own.over_lanes(kBlockIsRow ? kWarp : blockDim.x);
  if (!kBlockIsRow && blockDim.x <= kWarp && cluster == 1) return own;

  const unsigned lane = threadIdx.x % kWarp;
  const unsigned warps = blockDim.x / kWarp;
  const unsigned slot = rank * warps + threadIdx.x / kWarp;
  if (cluster == 1) {
    if (lane == 0) of_warps[slot] = own;
    __syncthreads();
  } else {
    exchange_in_cluster(own, of_warps, cluster, slot, 0);
  }
  if (kBlockIsRow && warps <= 4) return (lane % 4 < warps ? of_warps[lane % 4] : Summary{}).over_lanes(4);
  if (kBlockIsRow) return (lane < warps ? of_warps[lane] : Summary{}).over_lanes(kWarp);
  const unsigned count = cluster * warps;
  return of_warps.merge(count, min(unsigned{kWarp}, 2U << (31 - __clz(static_cast<int>(count) - 1))));
}

// A thread's share of a row at one time. `span_of(i)` says where its word i lies.
template <class Operation, class OwnSpan, int kWords, bool kLoadsParametersEarly>
struct Share {
  using Fetched = decltype(std::declval<Operation>().load(OwnSpan{}))[kWords];

  const Operation& operation;
  typename OwnSpan::Word words[kWords];
  decltype(operation.parameters(OwnSpan{})) parameters[kWords];

  // Starts the loads, and waits for none.
  template <class SpanOf>
  __device__ __forceinline__ void fetch(const SpanOf& span_of, Fetched& fetched) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if (span_of(i).is_empty()) continue;
      fetched[i] = operation.load(span_of(i));
      if (kLoadsParametersEarly) parameters[i] = operation.parameters(span_of(i));
    }
  }

  template <class SpanOf>
  __device__ __forceinline__ void hold(const SpanOf& span_of, const Fetched& fetched) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = operation.hold(fetched[i], span_of(i));
  }

  template <class SpanOf>
  __device__ __forceinline__ void load(const SpanOf& span_of) {
    Fetched fetched = {};
    fetch(span_of, fetched);
    hold(span_of, fetched);
  }

  template <class SpanOf, class Finished>
  __device__ __forceinline__ void store(const SpanOf& span_of, const Finished& finished) const {
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if (span_of(i).is_empty()) continue;
      operation.store(span_of(i), words[i],
                      kLoadsParametersEarly ? parameters[i] : operation.parameters(span_of(i)), finished);
    }
  }
};

// Where a thread keeps a word of an earlier pass.
template <int kWords>
__device__ uint4& stashed(int pass, int word) {
  extern __shared__ uint4 stash[];
  return stash[(pass * kWords + word) * blockDim.x + threadIdx.x];
}

struct Geometry {
  int rows;
  int width;
  int words;
  int cluster;
  int passes;
  int stashed_passes;
};

// With a row for each block of several warps the code is shorter, which shows on small and narrow rows.
enum class Deal { block_is_row, one_pass, passes };

template <class T, int kWords, bool kAligned, Deal kDeal, class Operation>
__global__ void __launch_bounds__(Operation::kBudget.max_lanes)
    transform_rows(Geometry geometry, Operation operation) {
  constexpr int kCount = kWordBytes / sizeof(T);
  constexpr bool kBlockIsRow = kDeal == Deal::block_is_row;
  // Where latency counts there are registers to spare, so nothing is left to load after the barrier.
  constexpr bool kLoadsParametersEarly = kDeal != Deal::passes && kWords * Operation::kParameterWords <= 2;
  using Summary = typename Operation::Summary;
  using WordSpan = Span<T, kCount, kAligned>;
  using EndSpan = Span<T, 1, kAligned>;
  const int width = geometry.width;
  const int cluster = kBlockIsRow ? 1 : geometry.cluster;
  const int passes = kDeal == Deal::passes ? geometry.passes : 1;
  const int stashed_passes = kDeal == Deal::passes ? geometry.stashed_passes : 0;
  __shared__ ReductionBuffer<Summary> reduction_buffer;
  if (cluster > 1) open_to_cluster(reduction_buffer);
  const unsigned rank = blockIdx.x & (cluster - 1);
  const int64_t row = kBlockIsRow ? blockIdx.x : table_row();
  const bool has_row = kBlockIsRow || row < geometry.rows;
  const int head = head_of<kCount, kAligned>(row, width);
  // On a wide row it pays to start each warp's words on a cache line.
  const int skew = kDeal == Deal::passes ? skew_of<kCount>(row, width, head) : 0;
  const auto spans_of = [&](int pass) {
    return [&, pass](int word) {
      const int index =
          static_cast<int>(((pass * cluster + rank) * kWords + word) * blockDim.x + threadIdx.x) - skew;
      const bool is_word = (kAligned && kDeal != Deal::passes) ||
                           static_cast<unsigned>(index) < static_cast<unsigned>(geometry.words);
      return WordSpan{row, has_row && is_word ? head + index * kCount : width, width};
    };
  };
  const auto end_span = [&](int /*word*/) {
    const auto own = static_cast<int>(threadIdx.x);
    return EndSpan{row, has_row ? end_column(own, head, geometry.words * kCount) : width, width};
  };

  Share<Operation, WordSpan, kWords, kLoadsParametersEarly> share{operation, {}, {}};
  Share<Operation, EndSpan, 1, false> end{operation, {}, {}};
  const bool has_ends = !kAligned && rank == 0 && threadIdx.x < kMinUnalignedLanes;
  // Waiting for an end here would delay the warp's other loads, and with them the whole row.
  typename decltype(end)::Fetched fetched_end = {};
  if (has_ends) end.fetch(end_span, fetched_end);
  Summary summary;
#pragma unroll 1
  for (int pass = 0; pass < passes; ++pass) {
    share.load(spans_of(pass));
    const Summary own = operation.summarise(share.words, spans_of(pass));
    summary = pass == 0 ? own : Summary::merge(summary, own);
    if (pass >= stashed_passes) continue;
#pragma unroll
    for (int i = 0; i < kWords; ++i) stashed<kWords>(pass, i) = share.words[i].words[0];
  }
  if (has_ends) {
    end.hold(end_span, fetched_end);
    summary = Summary::merge(summary, operation.summarise(end.words, end_span));
  }

  const auto finished = operation.finish(merge_row<kBlockIsRow>(summary, reduction_buffer, cluster, rank));
  // Backwards, since the last pass is still in registers and the one before it is likeliest to be in L2.
#pragma unroll 1
  for (int pass = passes - 1; pass >= 0; --pass) {
    if (pass < stashed_passes) {
#pragma unroll
      for (int i = 0; i < kWords; ++i) share.words[i].words[0] = stashed<kWords>(pass, i);
    } else if (pass < passes - 1) {
      share.load(spans_of(pass));
    }
    share.store(spans_of(pass), finished);
  }
  if (has_ends) end.store(end_span, finished);
}

template <class T, bool kAligned, class Operation>
auto kernel_for(const Plan& plan) {
  constexpr int kPassWords = Operation::kBudget.pass_words;
  if (plan.uses_pass_kernel()) return transform_rows<T, kPassWords, kAligned, Deal::passes, Operation>;
  if (plan.block_is_row() && plan.words == 2)
    return transform_rows<T, 2, kAligned, Deal::block_is_row, Operation>;
  if constexpr (kAligned) {
    if (plan.block_is_row()) return transform_rows<T, 1, true, Deal::block_is_row, Operation>;
    if (plan.words == 1) return transform_rows<T, 1, true, Deal::one_pass, Operation>;
    if (plan.words == 2) return transform_rows<T, 2, true, Deal::one_pass, Operation>;
  }
  return transform_rows<T, 4, kAligned, Deal::one_pass, Operation>;
}

template <class T, class Operation>
void launch_rows(const Rows& rows, const Operation& operation, const Plan& plan, Stream stream) {
  const auto kernel =
      rows.are_aligned() ? kernel_for<T, true, Operation>(plan) : kernel_for<T, false, Operation>(plan);
  LaunchShape shape =
      table_launch(int64_t{plan.cluster} * plan.lanes, rows.count, {plan.lanes, plan.rows_per_block});
  if (plan.block_is_row()) shape.grid = rows.count;
  if (plan.cluster > 1) shape.cluster = plan.cluster;
  shape.shared_bytes = plan.stash_bytes();
  if (shape.shared_bytes > 0) raise_shared_limit(kernel, kMaxStashBytes);
  const Geometry geometry{rows.count,   rows.width,  rows.words(),
                          plan.cluster, plan.passes, plan.stashed_passes};
  launch_kernel(kernel, shape, stream, geometry, operation);
}

}  // namespace kb::rowwise
