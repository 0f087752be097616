#include "harness/gradient_check.h"

#include "harness/checks.h"

namespace kbench {
namespace {

constexpr auto kGradients = "gradients";

// The inputs to differentiate by: all that are floating-point, or those that have requires_grad.
enum class Inputs { all, asking };

// gradients.py reads these.
Dims dims_of_pass(Dims dims, Pass pass, Inputs inputs, bool has_strided_cotangent) {
  dims.set(".pass", name_of(pass));
  dims.set(".all_inputs", inputs == Inputs::all);
  dims.set(".strided_cotangent", has_strided_cotangent);
  return dims;
}

void check_both_layouts(Device& device, const BenchSpec& forward, const Implementation& kernel,
                        const Announce& announce, Inputs inputs) {
  for (const bool is_strided : {false, true}) {
    BenchSpec spec = forward;
    spec.settings.check_only = true;
    spec.dims = dims_of_pass(forward.dims, Pass::forward_backward, inputs, is_strided);
    explaining(concat("in its backward pass, with a ", is_strided ? "strided" : "contiguous", " cotangent"),
               [&] {
                 Bench bench(device, spec, {{&kernel}}, announce);
                 Row unreported;
                 check_first_call(bench, unreported);
                 check_own_allocations(bench, unreported);
                 bench.originals().draw(1);
                 bench.check_call(bench.kernel());
               });
  }
}

}  // namespace

void check_gradients(Device& device, const BenchSpec& spec, const Implementation& kernel,
                     const Announce& announce, Row& row) {
  if (row.details.find(kGradients) == nullptr) return;
  try {
    check_both_layouts(device, spec, kernel, announce, Inputs::asking);
    row.details.set(kGradients, "checked");
  } catch (const Unsupported& reason) {
    row.details.set(kGradients, concat("not checked: ", reason.what()));
  }
}

Dims enter_backward_pass(Device& device, const BenchSpec& spec, const Implementation& kernel,
                         const Announce& announce, Row& row) {
  if (!kernel.is_python) throw Unsupported(kernel.name, " is no PyTorch function, so it records no backward");
  if (!spec.family->oracle) return dims_of_pass(spec.dims, row.spec.pass, Inputs::all, false);
  Inputs inputs = Inputs::all;
  row.details.set(kGradients, "checked");
  try {
    check_both_layouts(device, spec, kernel, announce, inputs);
  } catch (const Unsupported& reason) {
    inputs = Inputs::asking;
    check_both_layouts(device, spec, kernel, announce, inputs);
    row.details.set(kGradients,
                    concat("checked for parameters and inputs with requires_grad: ", reason.what()));
  }
  return dims_of_pass(spec.dims, row.spec.pass, inputs, false);
}

}  // namespace kbench
