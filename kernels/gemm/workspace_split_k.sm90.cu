// Split-K through the workspace: the splits of a deep GEMM are multiplied like a batch, and then added.
// Unlike a cluster that splits K, that leaves the blocks free to multicast, and can use every SM.
#include "gemm/bind_kind.cuh"

namespace kb::gemm {
namespace {

constexpr int kThreads = 128;
constexpr int kPartialsInFlight = 16;

template <class Sum>
struct alignas(16) Word {
  Sum sums[kSumsOfAWord];
};

template <class Sum, class Out>
__global__ void __launch_bounds__(kThreads)
    add_partials(const Word<Sum>* partials, int count, unsigned words, Divisor words_of_a_row,
                 const Out* bias, Out* out, unsigned columns) {
  const unsigned word = blockIdx.x * kThreads + threadIdx.x;
  if (word >= words) return;
  const unsigned column = words_of_a_row.remainder(word) * kSumsOfAWord;
  Sum addends[kSumsOfAWord] = {};
#pragma unroll
  for (int i = 0; i < kSumsOfAWord; ++i) {
    if (bias != nullptr && column + i < columns) addends[i] = static_cast<Sum>(bias[column + i]);
  }
  hopper::wait_for_previous_kernel();

  Word<Sum> total{};
#pragma unroll 1
  for (int first = 0; first < count; first += kPartialsInFlight) {
    Word<Sum> loaded[kPartialsInFlight] = {};
#pragma unroll
    for (int split = 0; split < kPartialsInFlight; ++split) {
      if (first + split < count) loaded[split] = partials[(first + split) * words + word];
    }
#pragma unroll
    for (int i = 0; i < kPartialsInFlight * kSumsOfAWord; ++i)
      total.sums[i % kSumsOfAWord] += loaded[i / kSumsOfAWord].sums[i % kSumsOfAWord];
  }
  Out* target = out + words_of_a_row.quotient(word) * columns + column;
#pragma unroll
  for (int i = 0; i < kSumsOfAWord; ++i) {
    if (column + i < columns) target[i] = static_cast<Out>(total.sums[i] + addends[i]);
  }
}

template <class Sum, class Out>
void launch_typed(const Matrix& partials, const void* bias, const Matrix& out, Stream stream) {
  const auto words_of_a_row = static_cast<unsigned>(partials.columns / kSumsOfAWord);
  const auto words = static_cast<unsigned>(partials.rows * words_of_a_row);
  LaunchShape shape = flat_launch(words, kThreads);
  shape.dependent_launch = true;
  allow_shared_bytes(add_partials<Sum, Out>, 0);
  launch_kernel(add_partials<Sum, Out>, shape, stream, static_cast<const Word<Sum>*>(partials.data),
                static_cast<int>(partials.count), words, Divisor(words_of_a_row),
                static_cast<const Out*>(bias), static_cast<Out*>(const_cast<void*>(out.data)),
                static_cast<unsigned>(out.columns));
}

template <class T, Transposed kTransposed>
using PartialKind = Kind<T, float, 1, kTransposed, Build::for_workspace_splits>;

}  // namespace

Launch bind_workspace_splits(const Multiplication& multiplication, Layout layout) {
  const auto bind = [&]<class T>(T /*element*/) {
    if (layout == Layout::nn) return bind_kind<PartialKind<T, Transposed::b>>(multiplication);
    if (layout == Layout::nt) return bind_kind<PartialKind<T, Transposed::both>>(multiplication);
    return bind_kind<PartialKind<T, Transposed::neither>>(multiplication);
  };
  const DType dtype = multiplication.a.high.dtype;
  if (dtype == DType::e4m3) return bind_kind<PartialKind<e4m3, Transposed::neither>>(multiplication);
  return dtype == DType::f16 ? bind(f16{}) : bind(bf16{});
}

void launch_add_partials(const Matrix& partials, const void* bias, const Matrix& out, Stream stream) {
  if (out.dtype == DType::i32) return launch_typed<int, int>(partials, bias, out, stream);
  with_float_type(out.dtype,
                  [&](auto element) { launch_typed<float, decltype(element)>(partials, bias, out, stream); });
}

}  // namespace kb::gemm
