#include "common/oracle.cuh"
#include "geglu/geglu.h"

namespace kbench::geglu {

template <class Real>
void evaluate(const Evaluation& evaluation) {
  const Sizes sizes = sizes_of(evaluation.dims);
  const Input x = evaluation.in("x");
  const Output out = evaluation.out("out");
  oracle::for_each(evaluation, int64_t{sizes.rows} * sizes.width, [=] KB_HD(int64_t index) {
    const int64_t at = index + index / sizes.width * sizes.width;
    const auto gate = Real(x[at]);
    out.set(index,
            (sizes.tanh_form ? oracle::gelu_tanh(gate) : oracle::gelu_erf(gate)) * Real(x[at + sizes.width]));
  });
}

template void evaluate<float>(const Evaluation&);
template void evaluate<double>(const Evaluation&);

}  // namespace kbench::geglu
