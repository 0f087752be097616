// Softmax in one pass over memory, which bounds it; common/rowwise.cuh says how rows are held.
//
// A summary is a maximum and the sum of exponentials below it, and two merge by rescaling, so one barrier
// serves both. The row stays packed, and the exponentials are taken again for the result: that costs less
// than the registers which would keep them.
#include <cfloat>

#include "common/activations.cuh"
#include "common/rowwise.cuh"
#include "softmax/softmax.h"

namespace kb::softmax {
namespace {

// The difference comes first, so that it is exact where it matters.
__device__ float exp_below(float value, float top) { return fast_exp2((value - top) * kLog2E); }

template <class T>
__device__ float largest(const Pack<T, 1> (&element)[1]) {
  return element[0][0];
}

// 16-bit elements are compared two at a time, without unpacking them.
template <class T, int kCount, int kWords>
__device__ float largest(const Pack<T, kCount> (&words)[kWords]) {
  using Register = std::conditional_t<sizeof(T) == 4, float,
                                      std::conditional_t<std::is_same_v<T, bf16>, __nv_bfloat162, __half2>>;
  constexpr int kRegisters = kWords * rowwise::kWordBytes / sizeof(Register);
  Register held[kRegisters];
  memcpy(static_cast<void*>(held), words, sizeof held);
  Register top = held[0];
#pragma unroll
  for (const Register& other : held) {
    if constexpr (sizeof(T) == 4) {
      top = fmaxf(top, other);
    } else {
      top = __hmax2(top, other);
    }
  }
  if constexpr (sizeof(T) == 4) {
    return top;
  } else {
    return fmaxf(__low2float(top), __high2float(top));
  }
}

struct ExponentialSum {
  float top = -FLT_MAX;  // finite, so that a masked place is never compared with its like
  float sum = 0;

  __device__ static ExponentialSum merge(const ExponentialSum& a, const ExponentialSum& b) {
    const float top = fmaxf(a.top, b.top);
    return {top, a.sum * exp_below(a.top, top) + b.sum * exp_below(b.top, top)};
  }

  __device__ ExponentialSum over_lanes(unsigned lanes) const {
    const float highest = rowwise::reduce_lanes(top, lanes, [](float a, float b) { return fmaxf(a, b); });
    return {highest, rowwise::sum_lanes(sum * exp_below(top, highest), lanes)};
  }
};

template <class T>
struct Softmax {
  static constexpr rowwise::Budget kBudget = softmax::kBudget;
  static constexpr int kParameterWords = 0;
  using Summary = ExponentialSum;
  struct Parameters {};

  Sizes sizes;
  const T* x;
  T* out;

  template <class Span, class Word = typename Span::Word>
  __device__ Word load(const Span& span) const {
    return span.column < sizes.seen(span.row) ? span.load(x) : Word{};
  }

  template <class Word, class Span>
  __device__ Word hold(const Word& word, const Span& span) const {
    const int seen = sizes.seen(span.row) - span.column;
    if (seen >= Span::kCount) return word;
    float values[Span::kCount];
#pragma unroll
    for (int i = 0; i < Span::kCount; ++i) values[i] = i < seen ? word[i] : -INFINITY;
    return Word::from(values);
  }

  template <int kCount, int kWords, class SpanOf>
  __device__ Summary summarise(const Pack<T, kCount> (&words)[kWords], const SpanOf& /*span_of*/) const {
    Summary summary;
    summary.top = fmaxf(summary.top, largest(words));
#pragma unroll
    for (const auto& held : words) {
      const auto word = rowwise::still_packed(held);
#pragma unroll
      for (int i = 0; i < kCount; ++i) summary.sum += exp_below(word[i], summary.top);
    }
    return summary;
  }

  template <class Span>
  __device__ Parameters parameters(const Span& /*span*/) const {
    return {};
  }

  struct Finished {
    float top;
    float log_or_reciprocal;  // of the sum
  };

  __device__ Finished finish(const Summary& summary) const {
    return {summary.top, sizes.log ? logf(summary.sum) : 1 / summary.sum};
  }

  template <class Span, class Word>
  __device__ void store(const Span& span, const Word& held, Parameters /*none*/, const Finished& row) const {
    const Word word = rowwise::still_packed(held);
    float values[Span::kCount];
    if (sizes.log) {
#pragma unroll
      for (int i = 0; i < Span::kCount; ++i) values[i] = word[i] - row.top - row.log_or_reciprocal;
    } else {
#pragma unroll
      for (int i = 0; i < Span::kCount; ++i) values[i] = exp_below(word[i], row.top) * row.log_or_reciprocal;
    }
    span.store(Word::from(values), out);
  }
};

}  // namespace

void launch_tuned(const Sizes& sizes, const void* x, void* out, const rowwise::Plan& plan, Stream stream) {
  with_float_type(sizes.rows.dtype, [&](auto element) {
    using T = decltype(element);
    rowwise::launch_rows<T>(sizes.rows, Softmax<T>{sizes, static_cast<const T*>(x), static_cast<T*>(out)},
                            plan, stream);
  });
}

}  // namespace kb::softmax
