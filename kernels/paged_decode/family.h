// paged_decode as kbench sees it.
#pragma once

#include "common/declare.h"
#include "paged_decode/paged_decode.h"

namespace kb::paged_decode {

Sizes sizes_of(const Dims& dims);

// A shape has one set of lengths, so that its work is known. Each draw deals them out in a new order.
struct Lengths {
  int batch;
  int kv_seq;
  double skew;  // 0 makes all of them kv_seq

  KB_HD int of_rank(int64_t rank) const {
    const double within_rank = seeded_value(uniform(0, 1), 0, rank);
    return static_cast<int>(round(kv_seq * pow((static_cast<double>(rank) + within_rank) / batch, skew)));
  }
};

Lengths lengths_of(const Dims& dims);

void fill_lengths(const Call& call);

// Normal values where the lengths and the block table put a key, and NaN in every other place.
void fill_cache(const Call& call, const char* name, double stddev);

template <class Real>
void evaluate(const Call& call);

Implementation cudnn_implementation();

Family family();

}  // namespace kb::paged_decode
