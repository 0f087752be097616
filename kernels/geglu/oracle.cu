#include "common/oracle.cuh"
#include "geglu/family.h"

namespace kb::geglu {

template <class Real>
void evaluate(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const Input x = call.in("x");
  const Output out = call.out("out");
  for_each(call, int64_t{sizes.rows} * sizes.width, [=] KB_LAMBDA(int64_t index) {
    const int64_t at = index + index / sizes.width * sizes.width;
    const auto gate = Real(x[at]);
    out.set(index,
            (sizes.tanh_form ? oracle::gelu_tanh(gate) : oracle::gelu_erf(gate)) * Real(x[at + sizes.width]));
  });
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::geglu
