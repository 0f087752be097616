#include "common/oracle.cuh"
#include "conv1d/family.h"

namespace kb::conv1d {
namespace {

struct History {
  Sizes sizes;
  Input state;
  Input x;

  KB_HD double at(int64_t batch, int64_t step, int64_t channel) const {
    const int kept = sizes.taps - 1;
    if (step >= kept) return x[(batch * sizes.steps + step - kept) * sizes.channels + channel];
    return state ? state[(batch * sizes.channels + channel) * kept + step] : 0;
  }
};

}  // namespace

template <class Real>
void evaluate(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const History history{sizes, call.in("state"), call.in("x")};
  const Input w = call.in("w");
  const Input bias = call.in("bias");
  const Output q = call.out("q");
  const Output k = call.out("k");
  const Output rest = call.out(q ? "v" : "out");
  for_each(call, int64_t{sizes.batch} * sizes.steps * sizes.channels, [=] KB_LAMBDA(int64_t index) {
    const int64_t row = index / sizes.channels;
    const int64_t channel = index % sizes.channels;
    Real total = bias ? Real(bias[channel]) : 0;
    for (int tap = 0; tap < sizes.taps; ++tap) {
      total += Real(w[channel * sizes.taps + tap]) *
               Real(history.at(row / sizes.steps, row % sizes.steps + tap, channel));
    }
    if (sizes.silu) total /= 1 + std::exp(-total);
    const Destination to = destination_of(sizes, static_cast<int>(channel));
    (to.part == 0 ? q : to.part == 1 ? k : rest).set(row * to.width + to.column, total);
  });

  const Output new_state = call.out(call.out("new_state") ? "new_state" : "state");
  if (!new_state) return;
  const int kept = sizes.taps - 1;
  for_each(call, int64_t{sizes.batch} * sizes.channels * kept, [=] KB_LAMBDA(int64_t index) {
    const int64_t lane = index / kept;
    new_state.set(index,
                  history.at(lane / sizes.channels, sizes.steps + index % kept, lane % sizes.channels));
  });
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::conv1d
