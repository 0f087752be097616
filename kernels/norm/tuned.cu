// RMS and layer norm in one pass over memory, which bounds them; common/rowwise.cuh says how rows are held.
//
// Layer norm's summary is a count, a mean and the squares about that mean, merged by Chan's formula. So one
// barrier serves both moments, and a mean far above the spread costs no precision.
#include "common/activations.cuh"
#include "common/rowwise.cuh"
#include "norm/norm.h"
#include "norm/persistent.cuh"

namespace kb::norm {
namespace {

struct Squares {
  static constexpr float mean = 0;
  float squares = 0;

  __device__ static Squares merge(const Squares& a, const Squares& b) { return {a.squares + b.squares}; }
  __device__ Squares over_lanes(unsigned lanes) const { return {rowwise::sum_lanes(squares, lanes)}; }
};

struct Moments {
  float count = 0;
  float mean = 0;
  float squares = 0;

  __device__ static Moments merge(const Moments& a, const Moments& b) {
    const float count = a.count + b.count;
    const float share = a.count == 0 ? 1 : b.count * fast_reciprocal(count);
    const float gap = b.mean - a.mean;
    return {count, fmaf(gap, share, a.mean), a.squares + b.squares + gap * share * a.count * gap};
  }

  __device__ Moments over_lanes(unsigned lanes) const {
    // Sums are taken about the first lane's mean, so that they stay as small as the spread.
    const float pivot = __shfl_sync(~0U, mean, 0, static_cast<int>(min(lanes, unsigned{kWarp})));
    const float all_count = rowwise::sum_lanes(count, lanes);
    const float all_mean =
        fmaf(rowwise::sum_lanes(count * (mean - pivot), lanes), fast_reciprocal(fmaxf(all_count, 1)), pivot);
    const float gap = mean - all_mean;
    return {all_count, all_mean, rowwise::sum_lanes(fmaf(count * gap, gap, squares), lanes)};
  }
};

template <class T, bool kLayer, bool kResidual>
struct Norm {
  static constexpr rowwise::Budget kBudget = budget(kResidual);
  static constexpr int kParameterWords = kLayer ? 2 : 1;
  using Summary = std::conditional_t<kLayer, Moments, Squares>;

  template <class Word>
  struct Loaded {
    Word x;
    Word residual;
  };
  template <class Word>
  struct Parameters {
    Word gain;
    Word bias;
  };
  struct Finished {
    float mean;
    float inverse_deviation;
  };

  Tensors tensors;
  float inverse_width;
  float eps;

  template <class Span, class Word = typename Span::Word>
  __device__ Loaded<Word> load(const Span& span) const {
    return {span.load(static_cast<const T*>(tensors.x)),
            kResidual ? span.load(static_cast<const T*>(tensors.residual)) : Word{}};
  }

  template <class Word, class Span>
  __device__ Word hold(const Loaded<Word>& loaded, const Span& /*span*/) const {
    if constexpr (kResidual) {
      float values[Span::kCount];
#pragma unroll
      for (int i = 0; i < Span::kCount; ++i) values[i] = loaded.x[i] + loaded.residual[i];
      return Word::from(values);
    } else {
      return loaded.x;
    }
  }

  template <int kCount, int kWords, class SpanOf>
  __device__ Summary summarise(const Pack<T, kCount> (&words)[kWords], const SpanOf& span_of) const {
    Summary summary;
    if constexpr (kLayer) {
      float sum = 0;
#pragma unroll
      for (int w = 0; w < kWords; ++w) {
        if (!span_of(w).is_empty()) summary.count += kCount;
#pragma unroll
        for (int i = 0; i < kCount; ++i) sum += words[w][i];
      }
      summary.mean = summary.count == 0 ? 0 : sum / summary.count;
    }
#pragma unroll
    for (int w = 0; w < kWords; ++w) {
      if (kLayer && span_of(w).is_empty()) continue;
      const auto word = rowwise::still_packed(words[w]);
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        summary.squares = fmaf(word[i] - summary.mean, word[i] - summary.mean, summary.squares);
    }
    return summary;
  }

  template <class Span, class Word = typename Span::Word>
  __device__ Parameters<Word> parameters(const Span& span) const {
    return {span.load_by_column(static_cast<const T*>(tensors.gain)),
            kLayer ? span.load_by_column(static_cast<const T*>(tensors.bias)) : Word{}};
  }

  __device__ Finished finish(const Summary& summary) const {
    return {summary.mean, rsqrtf(summary.squares * inverse_width + eps)};
  }

  template <class Span, class Word, class GainsAndBiases>
  __device__ void store(const Span& span, const Word& held, const GainsAndBiases& own,
                        const Finished& row) const {
    const Word word = rowwise::still_packed(held);
    if constexpr (kResidual) span.store(word, static_cast<T*>(tensors.residual));
    float values[Span::kCount];
#pragma unroll
    for (int i = 0; i < Span::kCount; ++i) {
      values[i] = kLayer ? fmaf((word[i] - row.mean) * row.inverse_deviation, own.gain[i], own.bias[i])
                         : word[i] * row.inverse_deviation * own.gain[i];
    }
    span.store(Word::from(values), static_cast<T*>(tensors.out));
  }
};

}  // namespace

void launch_tuned(const Sizes& sizes, const Tensors& tensors, const rowwise::Plan& plan, Stream stream) {
  with_float_type(sizes.rows.dtype, [&](auto element) {
    with_constant<0, 1>(tensors.bias != nullptr, [&](auto layer) {
      with_constant<0, 1>(tensors.residual != nullptr, [&](auto residual) {
        using T = decltype(element);
        using Operation = Norm<T, decltype(layer)::value, residual>;
        const Operation norm{tensors, 1 / static_cast<float>(sizes.rows.width), sizes.eps};
        if constexpr (sizeof(T) == 2 && std::is_same_v<Operation, Norm<T, true, false>>) {
          if (plan.is_persistent()) return launch_persistent<T>(sizes.rows, norm, plan, stream);
        }
        rowwise::launch_rows<T>(sizes.rows, norm, plan, stream);
      });
    });
  });
}

}  // namespace kb::norm
