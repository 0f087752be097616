// The scores are computed a chunk of queries at a time, since all of them would not fit in memory. As in the
// oracles' GEMM, each index computes a few rows by a few columns.
#include "attention/family.h"
#include "attention/oracle_softmax.cuh"
#include "common/oracle_matmul.cuh"

namespace kb::attention {
namespace {

constexpr int kTileQueries = 8;
constexpr int kTileColumns = 4;
constexpr int64_t kMaxChunkElements = 1 << 26;

// Neighbouring queries of one head. The last of a sequence is repeated to fill its tile.
struct QueryTile {
  int64_t sequence;
  int head;
  int first_query;
  KeyRange keys;
};

template <class Real>
struct Chunk {
  Sizes sizes;
  Input q;
  const Real* keys;    // (batch, kv_heads, head_dim, kv_seq)
  const Real* values;  // laid out as v is
  Output out;
  Output lse;
  Real* queries;  // (tiles, head_dim, kTileQueries)
  OracleSoftmax<Real> softmax;
  int64_t first_tile = 0;

  KB_HD QueryTile tile(int64_t index) const {
    const int tiles = ceil_div(sizes.seq, kTileQueries);
    const int64_t head = (first_tile + index) / tiles;
    const int first_query = static_cast<int>((first_tile + index) % tiles) * kTileQueries;
    return {head / sizes.heads, static_cast<int>(head % sizes.heads), first_query,
            sizes.keys_of(first_query, kTileQueries)};
  }

  KB_HD int query(const QueryTile& of, int row) const {
    return std::min(of.first_query + row, sizes.seq - 1);
  }
};

template <class Real>
struct GatherQueries : Chunk<Real> {
  KB_HD void operator()(int64_t index) const {
    const Sizes& sizes = this->sizes;
    const int64_t tile_index = index / kTileQueries / sizes.head_dim;
    const QueryTile tile = this->tile(tile_index);
    const auto row = static_cast<int>(index % kTileQueries);
    const int64_t channel = index / kTileQueries % sizes.head_dim;
    this->queries[index] =
        Real(this->q[sizes.query_index(tile.sequence, this->query(tile, row), tile.head) + channel]);
    if (channel == 0) this->softmax.length(tile_index * kTileQueries + row) = tile.keys.count();
  }
};

template <class Real>
struct Score : Chunk<Real> {
  KB_HD int64_t indices_per_tile() const { return ceil_div(this->softmax.pitch(), kTileColumns); }

  KB_HD void operator()(int64_t index) const {
    const Sizes& sizes = this->sizes;
    const int64_t tile_index = index / indices_per_tile();
    const QueryTile tile = this->tile(tile_index);
    const int stride = ceil_div(tile.keys.count(), kTileColumns);
    const auto first = static_cast<int>(index % indices_per_tile());
    if (first >= stride) return;
    // Past the last key, that key is computed again.
    const auto key_of = [&](int column) {
      return std::min(tile.keys.begin + first + column * stride, tile.keys.end - 1);
    };
    const Real* queries = this->queries + tile_index * sizes.head_dim * kTileQueries;
    const Real* keys = this->keys + (tile.sequence * sizes.kv_heads + sizes.kv_head_of(tile.head)) *
                                        sizes.head_dim * sizes.kv_seq;
    Real dots[kTileQueries * kTileColumns] = {};
    for (int channel = 0; channel < sizes.head_dim;
         ++channel, queries += kTileQueries, keys += sizes.kv_seq) {
      KB_UNROLL
      for (int i = 0; i < kTileQueries * kTileColumns; ++i)
        dots[i] += queries[i / kTileColumns] * keys[key_of(i % kTileColumns)];
    }
    const Real scale = 1 / std::sqrt(Real(sizes.head_dim));
    KB_UNROLL
    for (int i = 0; i < kTileQueries * kTileColumns; ++i) {
      const KeyRange seen = sizes.keys_of(this->query(tile, i / kTileColumns));
      const int key = key_of(i % kTileColumns);
      this->softmax.row(tile_index * kTileQueries + i / kTileColumns)[key - tile.keys.begin] =
          key >= seen.begin && key < seen.end ? dots[i] * scale : -INFINITY;
    }
  }
};

template <class Real>
struct WeighValues : Chunk<Real> {
  KB_HD int indices_per_tile() const { return this->sizes.head_dim / kTileColumns; }

  KB_HD void operator()(int64_t index) const {
    const Sizes& sizes = this->sizes;
    const int stride = indices_per_tile();
    const int64_t first_row = index / stride * kTileQueries;
    const QueryTile tile = this->tile(index / stride);
    const int64_t first_channel = index % stride;
    const Real* values =
        this->values + sizes.key_index(tile.sequence, tile.keys.begin, sizes.kv_head_of(tile.head));
    Real sums[kTileQueries * kTileColumns] = {};
    Real squares[kTileQueries * kTileColumns] = {};
    for (int key = 0; key < tile.keys.count(); ++key, values += int64_t{sizes.kv_heads} * sizes.head_dim) {
      KB_UNROLL
      for (int i = 0; i < kTileQueries * kTileColumns; ++i) {
        const Real weight = this->softmax.row(first_row + i / kTileColumns)[key];
        const Real value = values[first_channel + int64_t{i % kTileColumns} * stride];
        sums[i] += weight * value;
        squares[i] += (weight * weight) * (value * value);
      }
    }
    // From a copy, so that the loop above keeps its registers.
    Real results[kTileQueries * kTileColumns][2];
    KB_UNROLL
    for (int i = 0; i < kTileQueries * kTileColumns; ++i) results[i][0] = sums[i], results[i][1] = squares[i];
    KB_DO_NOT_UNROLL
    for (int i = 0; i < kTileQueries * kTileColumns; ++i) {
      const int query = tile.first_query + i / kTileColumns;
      if (query >= sizes.seq) return;
      const SoftmaxSums<Real>& row = this->softmax.sums(first_row + i / kTileColumns);
      const int64_t channel = first_channel + int64_t{i % kTileColumns} * stride;
      const int64_t element = sizes.query_index(tile.sequence, query, tile.head) + channel;
      this->out.set(element, row.normalised(results[i][0]));
      this->out.widen_tolerance(element, row.tolerance(sizes.dtype, results[i][1]));
      if (channel > 0) continue;
      const int64_t place = sizes.lse_index(tile.sequence, query, tile.head);
      this->lse.set(place, row.log_sum_exp());
      this->lse.widen_tolerance(place, row.tolerance(sizes.dtype, row.sum_of_squares));
    }
  }
};

}  // namespace

template <class Real>
void evaluate(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const int64_t kv_elements = sizes.key_index(sizes.batch, 0, 0);
  const Input k = call.in("k");
  Real* keys = call.scratch<Real>(kv_elements);
  for_each(call, kv_elements, [=] KB_LAMBDA(int64_t index) {
    const int64_t per_key = int64_t{sizes.kv_heads} * sizes.head_dim;
    const int64_t line = index / sizes.kv_seq;
    const auto key = static_cast<int>(index % sizes.kv_seq);
    keys[index] = Real(k[sizes.key_index(line / per_key, key, 0) + line % per_key]);
  });

  const int64_t pitch = sizes.keys_of(sizes.seq - 1).count() + kTileQueries - 1;
  const int64_t tiles = int64_t{sizes.batch} * sizes.heads * ceil_div(sizes.seq, kTileQueries);
  const int64_t chunk_tiles =
      std::clamp(kMaxChunkElements / kTileQueries / (pitch + sizes.head_dim), int64_t{1}, tiles);
  Chunk<Real> chunk{sizes,
                    call.in("q"),
                    keys,
                    oracle::widen<Real>(call, call.in("v"), kv_elements),
                    call.out("out"),
                    call.out("lse"),
                    call.scratch<Real>(chunk_tiles * kTileQueries * sizes.head_dim),
                    OracleSoftmax<Real>(call, chunk_tiles * kTileQueries, pitch)};
  for (; chunk.first_tile < tiles; chunk.first_tile += chunk_tiles) {
    const int64_t count = std::min(chunk_tiles, tiles - chunk.first_tile);
    const Score<Real> score{chunk};
    const WeighValues<Real> weigh{chunk};
    for_each(call, count * kTileQueries * sizes.head_dim, GatherQueries<Real>{chunk});
    for_each(call, count * score.indices_per_tile(), score);
    chunk.softmax.exponentiate(call, count * kTileQueries);
    for_each(call, count * weigh.indices_per_tile(), weigh);
  }
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::attention
