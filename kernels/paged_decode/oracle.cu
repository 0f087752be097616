#include "attention/oracle_softmax.cuh"
#include "paged_decode/family.h"

namespace kb::paged_decode {
namespace {

// The lengths and the table may be a user's own, and the oracle must not follow them out of the cache.
void require_valid_paging(const Call& call, const Sizes& sizes) {
  const Input lengths = call.in("lengths");
  const Input table = call.in("block_table");
  int* faults = call.scratch<int>(2);
  for_each(call, 2, [=] KB_LAMBDA(int64_t index) { faults[index] = 0; });
  for_each(call, sizes.pages(), [=] KB_LAMBDA(int64_t index) {
    const int64_t length = lengths.integer(index / sizes.pages_per_sequence());
    if (length < 0 || length > sizes.kv_seq) faults[0] = 1;
    const bool is_used = index % sizes.pages_per_sequence() * sizes.page < length;
    if (is_used && (table.integer(index) < 0 || table.integer(index) >= sizes.pages())) faults[1] = 1;
  });
  if (fetch(call, faults) != 0) throw UsageError("lengths must be from 0 to kv_seq, which is ", sizes.kv_seq);
  if (fetch(call, faults + 1) != 0)
    throw UsageError("block_table must hold pages from 0 to ", sizes.pages() - 1);
}

struct Paging {
  Sizes sizes;
  Input lengths;
  Input table;

  KB_HD int length(int64_t sequence) const { return static_cast<int>(lengths.integer(sequence)); }
  KB_HD int64_t index_of(int64_t sequence, int key, int kv_head) const {
    return sizes.cache_index(table.integer(sizes.table_index(sequence, key)), key, kv_head);
  }
};

Paging paging_of(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  require_valid_paging(call, sizes);
  return {sizes, call.in("lengths"), call.in("block_table")};
}

}  // namespace

void fill_lengths(const Call& call) {
  const Lengths lengths = lengths_of(call.dims());
  const Distribution ranks = permutation(lengths.batch);
  const uint64_t seed = call.seed();
  const Output out = call.out("lengths");
  for_each(call, lengths.batch, [=] KB_LAMBDA(int64_t sequence) {
    out.set(sequence, lengths.of_rank(static_cast<int64_t>(seeded_value(ranks, seed, sequence))));
  });
}

void fill_cache(const Call& call, const char* name, double stddev) {
  const Paging paging = paging_of(call);
  const Sizes sizes = paging.sizes;
  const int64_t per_key = int64_t{sizes.kv_heads} * sizes.head_dim;
  const Distribution values = normal(0, stddev);
  const uint64_t seed = call.seed();
  const Output cache = call.out(name);
  for_each(call, sizes.pages() * sizes.page * per_key,
           [=] KB_LAMBDA(int64_t index) { cache.set(index, NAN); });
  for_each(call, int64_t{sizes.batch} * sizes.kv_seq * per_key, [=] KB_LAMBDA(int64_t index) {
    const int64_t sequence = index / per_key / sizes.kv_seq;
    const auto key = static_cast<int>(index / per_key % sizes.kv_seq);
    if (key >= paging.length(sequence)) return;
    const int64_t place = paging.index_of(sequence, key, 0) + index % per_key;
    cache.set(place, seeded_value(values, seed, place));
  });
}

template <class Real>
void evaluate(const Call& call) {
  const Paging paging = paging_of(call);
  const Sizes sizes = paging.sizes;
  const Input q = call.in("q");
  const Input k_cache = call.in("k_cache");
  const Input v_cache = call.in("v_cache");
  const Input kv_scale = call.in("kv_scale");
  const Output out = call.out("out");
  const int64_t rows = int64_t{sizes.batch} * sizes.heads;
  const attention::OracleSoftmax<Real> softmax(call, rows, sizes.kv_seq);
  const auto scale_of_cache = [=] KB_LAMBDA() -> Real { return kv_scale ? Real(kv_scale[0]) : 1; };

  for_each(call, rows * sizes.kv_seq, [=] KB_LAMBDA(int64_t index) {
    const int64_t row = index / sizes.kv_seq;
    const int64_t sequence = row / sizes.heads;
    const auto key = static_cast<int>(index % sizes.kv_seq);
    if (key == 0) softmax.length(row) = paging.length(sequence);
    if (key >= paging.length(sequence)) return;
    const int64_t first = paging.index_of(sequence, key, static_cast<int>(row % sizes.heads) / sizes.group());
    Real dot = 0;
    for (int channel = 0; channel < sizes.head_dim; ++channel)
      dot += Real(q[row * sizes.head_dim + channel]) * Real(k_cache[first + channel]);
    softmax.row(row)[key] = dot * scale_of_cache() / std::sqrt(Real(sizes.head_dim));
  });
  softmax.exponentiate(call, rows);
  for_each(call, rows * sizes.head_dim, [=] KB_LAMBDA(int64_t index) {
    const int64_t row = index / sizes.head_dim;
    const int kv_head = static_cast<int>(row % sizes.heads) / sizes.group();
    const Real scale = scale_of_cache();
    Real sum = 0;
    Real squares = 0;
    for (int key = 0; key < softmax.length(row); ++key) {
      const int64_t place = paging.index_of(row / sizes.heads, key, kv_head) + index % sizes.head_dim;
      const Real term = softmax.row(row)[key] * Real(v_cache[place]) * scale;
      sum += term;
      squares += term * term;
    }
    out.set(index, softmax.sums(row).normalised(sum));
    out.widen_tolerance(index, softmax.sums(row).tolerance(sizes.dtype, squares));
  });
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::paged_decode
