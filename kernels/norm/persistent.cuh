// Layer norm of many wide rows, whose gain and bias would otherwise be loaded again, mostly from L2, for
// every row. A cluster stays on its SMs with both in shared memory, and takes one row after another.
//
// Each thread copies its own words of the next row into shared memory, so memory stays busy while a row is
// reduced, and the copies need no barrier. A last warp takes the elements at an unaligned row's ends, and
// claims the cluster's rows.
#pragma once

#include "common/rowwise.cuh"
#include "norm/persistent.h"
#include "tile/global_memory.cuh"
#include "tile/warp_matrix.cuh"

namespace kb::norm {

// Tells a cluster's blocks the row after their next. Some SMs get more of the memory's bandwidth than
// others, so with equal shares of the rows, clusters would finish far apart.
struct RowMailbox {
  uint64_t full;
  int row;

  // From one warp of the cluster, once the turn's summaries are in: every warp has then read the mailbox.
  __device__ void send(int claimed_row) {
    const unsigned block = threadIdx.x % kWarp;
    if (block >= gridDim.x) return;
    hopper::send(hopper::in_block(hopper::shared_address(&row), block), barrier().of_block(block),
                 __int_as_float(claimed_row));
  }

  __device__ int receive(unsigned turn) {
    if (threadIdx.x == blockDim.x - 1) barrier().arrive_expecting(sizeof row);
    barrier().wait(turn % 2);
    return __shfl_sync(~0U, row, 0);  // so that what follows from it stays in uniform registers
  }

  __device__ hopper::Barrier barrier() { return {hopper::shared_address(&full)}; }
};

// The gain and bias of a block's columns, in shared memory. Each place in a word has a plane of its own, so
// a warp reads without bank conflicts wherever its row's words start.
template <class T>
struct ParameterPlanes {
  static constexpr int kCount = rowwise::kWordBytes / sizeof(T);
  using GainAndBias = Pack<T, 2>;

  struct OfWord {
    float gain[kCount];
    float bias[kCount];
  };

  GainAndBias* planes;
  int first_word;  // of the vectors; negative in a cluster's first block
  int words;

  __device__ void fill(const Tensors& tensors, int width) const {
#pragma unroll 2
    for (int own = static_cast<int>(threadIdx.x); own < words; own += static_cast<int>(blockDim.x)) {
      const int column = max(0, min(first_word + own, width / kCount - 1)) * kCount;
      const auto gain = Pack<T, kCount>::load_constant(static_cast<const T*>(tensors.gain) + column);
      const auto bias = Pack<T, kCount>::load_constant(static_cast<const T*>(tensors.bias) + column);
#pragma unroll
      for (int i = 0; i < kCount; ++i) planes[i * words + own] = GainAndBias::from({gain[i], bias[i]});
    }
  }

  // Of the columns that start `head` elements into the vectors' `word`.
  __device__ OfWord read(int word, unsigned head) const {
    OfWord own;
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) {
      const GainAndBias pair = planes[(head + i) % kCount * words + (head + i) / kCount + word - first_word];
      own.gain[i] = pair[0];
      own.bias[i] = pair[1];
    }
    return own;
  }
};

// A block's share of the rows of its cluster. The first two follow from the cluster's number.
template <class T, class Operation>
struct Turns {
  static constexpr int kCount = rowwise::kWordBytes / sizeof(T);
  using Summary = typename Operation::Summary;
  using WordSpan = rowwise::Span<T, kCount, false>;
  using EndSpan = rowwise::Span<T, 1, false>;
  using Word = typename WordSpan::Word;

  const Operation& operation;
  int rows;
  int width;
  int words;
  rowwise::ReductionBuffer<Summary>* reduction_buffers;
  RowMailbox& mailbox;

  __device__ int head_of(unsigned row) const { return rowwise::head_of<kCount, false>(row, width); }

  // With it, each warp's words start on a cache line.
  __device__ int skew_of(unsigned row) const { return rowwise::skew_of<kCount>(row, width, head_of(row)); }

  __device__ __forceinline__ auto finish(const Summary& own, unsigned turn) const {
    auto& of_warps = reduction_buffers[turn % rowwise::kReductionBuffersInTurn];
    const unsigned warps = blockDim.x / kWarp;
    rowwise::exchange_in_cluster(own.over_lanes(kWarp), of_warps, gridDim.x,
                                 blockIdx.x * warps + threadIdx.x / kWarp, turn);
    return operation.finish(of_warps.merge(gridDim.x * warps, kWarp));
  }

  // `place` is that of the thread's first word, counted from the start of the row's first line.
  __device__ auto word_spans(int row, int place) const {
    return [*this, row, head = head_of(row), first = place - skew_of(row)](int word) {
      const int index = first + word * kWarp;
      const bool is_word = static_cast<unsigned>(index) < static_cast<unsigned>(words);
      return WordSpan{row, is_word ? head + index * kCount : width, width};
    };
  }

  __device__ __forceinline__ void fetch(int row, int place, Word* staged) const {
    const T* start = static_cast<const T*>(operation.tensors.x) + int64_t{row} * width;
    const auto span_of = word_spans(row, place);
#pragma unroll
    for (int i = 0; i < kPersistentWords; ++i) {
      const WordSpan span = span_of(i);
      copy_async(hopper::shared_address(staged + i * kWarp),
                 start + (span.is_empty() ? head_of(row) : span.column), !span.is_empty());
    }
  }

  // The first row's copies are under way.
  __device__ __forceinline__ void normalise_words(int place, Word* staged,
                                                  const ParameterPlanes<T>& parameters) const {
    int row = static_cast<int>(blockIdx.y);
    int next_row = static_cast<int>(blockIdx.y + gridDim.y);
#pragma unroll 1
    for (unsigned turn = 0; row < rows; ++turn) {
      wait_for_copies();
      Word held[kPersistentWords];
#pragma unroll
      for (int i = 0; i < kPersistentWords; ++i) held[i] = staged[i * kWarp];
      if (next_row < rows) fetch(next_row, place, staged);
      const auto span_of = word_spans(row, place);
      const auto finished = finish(operation.summarise(held, span_of), turn);
#pragma unroll
      for (int i = 0; i < kPersistentWords; ++i) {
        const auto own = parameters.read(place - skew_of(row) + i * kWarp, head_of(row));
        if (!span_of(i).is_empty()) operation.store(span_of(i), held[i], own, finished);
      }
      row = next_row;
      next_row = mailbox.receive(turn);
    }
  }

  __device__ __forceinline__ void normalise_ends_and_claim_rows(unsigned* claimed_rows) const {
    const auto lane = static_cast<int>(threadIdx.x % kWarp);
    const bool leads = blockIdx.x == 0;
    const auto spans_of = [&](int row) {
      const int column = leads ? rowwise::end_column(lane, head_of(row), words * kCount) : width;
      return [span = EndSpan{row, column, width}](int /*word*/) { return span; };
    };
    int row = static_cast<int>(blockIdx.y);
    int next_row = static_cast<int>(blockIdx.y + gridDim.y);
    rowwise::Share<Operation, EndSpan, 1, true> next{operation, {}, {}};
    next.load(spans_of(row));
#pragma unroll 1
    for (unsigned turn = 0; row < rows; ++turn) {
      const auto end = next;
      const Summary own = operation.summarise(end.words, spans_of(row));
      // The compiler would share an atomicAdd's result over the warp at once, and so wait for it here.
      const unsigned claim = leads && lane == 0 ? atomicInc(claimed_rows, rows) : 0;
      if (next_row < rows) next.load(spans_of(next_row));
      const auto finished = finish(own, turn);
      if (leads) mailbox.send(static_cast<int>(2 * gridDim.y + __shfl_sync(~0U, claim, 0)));
      end.store(spans_of(row), finished);
      row = next_row;
      next_row = mailbox.receive(turn);
    }
  }
};

template <class T, class Operation>
__global__ void __launch_bounds__(kMaxPersistentLanes + kWarp, 1)
    normalise_in_turns([[maybe_unused]] int rows, [[maybe_unused]] int width, [[maybe_unused]] int words,
                       [[maybe_unused]] unsigned* claimed_rows, [[maybe_unused]] Operation operation) {
#if __CUDA_ARCH__ >= 900
  using Block = Turns<T, Operation>;
  extern __shared__ uint4 stash[];
  __shared__ rowwise::ReductionBuffer<typename Operation::Summary>
      reduction_buffers[rowwise::kReductionBuffersInTurn];
  __shared__ RowMailbox mailbox;
  rowwise::open_to_cluster(reduction_buffers[0], reduction_buffers[1], mailbox);
  const Block block{operation, rows, width, words, reduction_buffers, mailbox};

  const auto lanes = static_cast<int>(blockDim.x) - kWarp;
  const auto thread = static_cast<int>(threadIdx.x);
  const int block_words = lanes * kPersistentWords;
  const int first_place = static_cast<int>(blockIdx.x) * block_words;
  const int own_word = thread / kWarp * kWarp * kPersistentWords + thread % kWarp;
  auto* staged = reinterpret_cast<typename Block::Word*>(stash) + own_word;
  const bool holds_words = hopper::uniform_warp() * kWarp < lanes;
  if (holds_words) block.fetch(static_cast<int>(blockIdx.y), first_place + own_word, staged);

  const ParameterPlanes<T> parameters{reinterpret_cast<Pack<T, 2>*>(stash + block_words),
                                      first_place - (rowwise::kLineWords - 1),
                                      block_words + rowwise::kLineWords};
  parameters.fill(operation.tensors, width);
  __syncthreads();

  if (holds_words) {
    block.normalise_words(first_place + own_word, staged, parameters);
  } else {
    block.normalise_ends_and_claim_rows(claimed_rows);
  }
#endif
}

template <class T, class Operation>
void launch_persistent(const rowwise::Rows& rows, const Operation& operation, const rowwise::Plan& plan,
                       Stream stream) {
  const auto kernel = normalise_in_turns<T, Operation>;
  raise_shared_limit(kernel, persistent_shared_bytes(kMaxPersistentLanes));
  LaunchShape shape{.grid = dim3(plan.cluster),
                    .block = dim3(plan.lanes + kWarp),
                    .shared_bytes = persistent_shared_bytes(plan.lanes),
                    .cluster = static_cast<unsigned>(plan.cluster)};
  // A cluster lies within one GPC, so the GPU may hold fewer than its SMs suggest.
  shape.grid.y = std::min({plan.persistent_clusters, resident_clusters(kernel, shape), rows.count});
  unsigned* claimed_rows = operation.tensors.claimed_rows;
  check(cudaMemsetAsync(claimed_rows, 0, sizeof *claimed_rows, stream), "clearing layer norm's row counter");
  launch_kernel(kernel, shape, stream, rows.count, rows.width, rows.words(), claimed_rows, operation);
}

}  // namespace kb::norm
