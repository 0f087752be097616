// Python describes forward and backward together as one more shape of the problem, so the same checks apply.
#include "harness/gradient_check.h"

#include "harness/checks.h"

namespace kbench {
namespace {

constexpr auto kGradients = "gradients";
constexpr auto kCotangent = ".cotangent";

void check_backward(Bench& bench) {
  Row unreported;
  check_first_call(bench, unreported);
  check_own_allocations(bench, unreported);
  bench.originals().draw(1);
  bench.check_call(bench.kernel());
}

}  // namespace

void check_gradients(Device& device, BenchSpec spec, const Implementation& kernel, const Announce& announce,
                     Row& row) {
  if (row.details.find(kGradients) == nullptr) return;
  spec.settings.check_only = true;
  try {
    for (const std::string layout : {"contiguous", "strided"}) {
      spec.dims.set(kCotangent, layout);
      explaining(concat("in its backward pass, with a ", layout, " cotangent"), [&] {
        Bench bench(device, spec, {{&kernel}}, announce);
        check_backward(bench);
      });
    }
    row.details.set(kGradients, "checked");
  } catch (const Unsupported& reason) {
    row.details.set(kGradients, concat("not checked: ", reason.what()));
  }
}

}  // namespace kbench
