// Layer norm of many very wide rows, whose gain and bias are too large for L1 and would come from L2 for
// every row. A cluster stays on its SMs with both in shared memory, and takes one row after another.
//
// Each thread copies its own words of the next row into shared memory, so memory stays busy while a row is
// reduced, and the copies need no barrier. A last warp takes the elements at an unaligned row's ends.
#pragma once

#include <numeric>

#include "common/rowwise.cuh"
#include "common/warp_matrix.cuh"
#include "norm/persistent.h"

namespace kb::norm {

// Rows that start at the same place in a word give a thread the same columns, so they go together.
struct RowOrder {
  int rows;
  int period;  // between such rows

  __device__ int at(int position) const {
    const int least = rows / period;  // of a group; the first groups have one more
    const int in_longer = rows % period * (least + 1);
    if (position < in_longer) return position / (least + 1) + position % (least + 1) * period;
    return rows % period + (position - in_longer) / least + (position - in_longer) % least * period;
  }
  __device__ int after(int row) const { return row < rows - period ? row + period : row % period + 1; }
  __device__ bool starts_group(int row) const { return row < period; }
};

// A block's share of the rows of its cluster.
template <class T, bool kAligned, class Operation>
struct Turns {
  static constexpr int kCount = rowwise::kWordBytes / sizeof(T);
  using Summary = typename Operation::Summary;
  using WordSpan = rowwise::Span<T, kCount, kAligned>;
  using EndSpan = rowwise::Span<T, 1, kAligned>;
  using Word = typename WordSpan::Word;

  const Operation& operation;
  RowOrder order;
  int width;
  int words;
  unsigned lanes;
  rowwise::Inbox<Summary>* inboxes;
  int first = position_of(blockIdx.y);
  int count = position_of(blockIdx.y + 1) - first;

  __device__ int position_of(unsigned cluster) const {
    return static_cast<int>(int64_t{order.rows} * cluster / gridDim.y);
  }

  __device__ int head_of(unsigned row) const { return rowwise::head_of<kCount, kAligned>(row, width); }

  __device__ auto finish(const Summary& own, unsigned turn) const {
    return operation.finish(
        rowwise::merge_row<false>(own, inboxes[turn % rowwise::kInboxesInTurn], gridDim.x, blockIdx.x, turn));
  }

  __device__ __forceinline__ void normalise_words(Word* shared) const {
    const unsigned own_word = threadIdx.x / kWarp * kWarp * kPersistentWords + threadIdx.x % kWarp;
    const unsigned block_words = lanes * kPersistentWords;
    Word* next = shared + own_word;
    Word* gains = next + block_words;
    Word* biases = gains + block_words;
    const auto spans_of = [&](int row) {
      return [&, row, head = head_of(row)](int word) {
        const auto index = static_cast<int>(blockIdx.x * block_words + own_word) + word * kWarp;
        return WordSpan{row, index < words ? head + index * kCount : width, width};
      };
    };
    const auto fetch = [&](int row) {
      const T* start = static_cast<const T*>(operation.tensors.x) + int64_t{row} * width;
#pragma unroll
      for (int i = 0; i < kPersistentWords; ++i) {
        const WordSpan span = spans_of(row)(i);
        copy_async(hopper::shared_address(next + i * kWarp),
                   start + (span.is_empty() ? head_of(row) : span.column), !span.is_empty());
      }
    };

    int row = order.at(first);
    fetch(row);
#pragma unroll 1
    for (int turn = 0; turn < count; ++turn, row = order.after(row)) {
      const auto span_of = spans_of(row);
      if (turn == 0 || order.starts_group(row)) {
#pragma unroll
        for (int i = 0; i < kPersistentWords; ++i) {
          // Without a branch, all the loads are in flight at once.
          const auto own = operation.parameters(span_of(i).is_empty() ? WordSpan{row, 0, width} : span_of(i));
          gains[i * kWarp] = own.gain;
          biases[i * kWarp] = own.bias;
        }
      }
      wait_for_copies();
      Word held[kPersistentWords];
#pragma unroll
      for (int i = 0; i < kPersistentWords; ++i) held[i] = next[i * kWarp];
      if (turn + 1 < count) fetch(order.after(row));
      const auto finished = finish(operation.summarise(held, span_of), turn);
#pragma unroll
      for (int i = 0; i < kPersistentWords; ++i) {
        const decltype(operation.parameters(span_of(i))) own{gains[i * kWarp], biases[i * kWarp]};
        if (!span_of(i).is_empty()) operation.store(span_of(i), held[i], own, finished);
      }
    }
  }

  __device__ __forceinline__ void normalise_ends() const {
    const auto spans_of = [&](int row) {
      const auto own = static_cast<int>(threadIdx.x % kWarp);
      const int column = blockIdx.x > 0 ? width : rowwise::end_column(own, head_of(row), words * kCount);
      return [span = EndSpan{row, column, width}](int /*word*/) { return span; };
    };
    int row = order.at(first);
    rowwise::Share<Operation, EndSpan, 1, true> next{operation, {}, {}};
    next.load(spans_of(row));
#pragma unroll 1
    for (int turn = 0; turn < count; ++turn, row = order.after(row)) {
      const auto end = next;
      const Summary own = operation.summarise(end.words, spans_of(row));
      if (turn + 1 < count) next.load(spans_of(order.after(row)));
      end.store(spans_of(row), finish(own, turn));
    }
  }
};

template <class T, bool kAligned, class Operation>
__global__ void __launch_bounds__(kMostPersistentLanes + kWarp, 1)
    normalise_in_turns(RowOrder order, int width, int words, unsigned lanes, Operation operation) {
  using Block = Turns<T, kAligned, Operation>;
  extern __shared__ uint4 stash[];
  __shared__ rowwise::Inbox<typename Operation::Summary> inboxes[rowwise::kInboxesInTurn];
  if (gridDim.x > 1) rowwise::open_to_cluster(inboxes[0], inboxes[1]);
  const Block block{operation, order, width, words, lanes, inboxes};
  if (kAligned || threadIdx.x < lanes) {
    block.normalise_words(reinterpret_cast<typename Block::Word*>(stash));
  } else {
    block.normalise_ends();
  }
}

template <class T, class Operation>
void launch_persistent(const rowwise::Rows& rows, const Operation& operation, const rowwise::Plan& plan,
                       Stream stream) {
  constexpr int kBytesOfALane = kPersistentTensors * kPersistentWords * rowwise::kWordBytes;
  const auto kernel =
      rows.are_aligned() ? normalise_in_turns<T, true, Operation> : normalise_in_turns<T, false, Operation>;
  raise_shared_limit(kernel, kMostPersistentLanes * kBytesOfALane);
  LaunchShape shape{.grid = dim3(plan.cluster),
                    .block = dim3(plan.lanes + (rows.are_aligned() ? 0 : kWarp)),
                    .shared_bytes = static_cast<size_t>(plan.lanes) * kBytesOfALane,
                    .cluster = static_cast<unsigned>(plan.cluster)};
  // A cluster lies within one GPC, so the card may hold fewer than its SMs suggest.
  shape.grid.y = std::min({plan.persistent_clusters, resident_clusters(kernel, shape), rows.count});
  const RowOrder order{rows.count, rows.per_word() / std::gcd(rows.width, rows.per_word())};
  launch_kernel(kernel, shape, stream, order, rows.width, rows.words(), static_cast<unsigned>(plan.lanes),
                operation);
}

}  // namespace kb::norm
