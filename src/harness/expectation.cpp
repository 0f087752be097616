#include "harness/expectation.h"

#include "harness/guarded_buffer.h"

namespace kbench {
namespace {

size_t value_bytes(const TensorSpec& spec) { return bytes_of(wide_dtype(spec.dtype), spec.count()); }

size_t slack_bytes(const TensorSpec& spec) {
  return spec.limit.has_open_elements ? spec.count() * sizeof(float) : 0;
}

}  // namespace

Expectation::Expectation(Device& device, const Family& family, const Originals& originals)
    : device_(&device), family_(&family), originals_(&originals) {
  for (const TensorSpec& spec : originals.problem().tensors) {
    if (!spec.is_written()) continue;
    Expected& expected = answer_.tensors[spec.name];
    expected.values = device.allocate(value_bytes(spec));
    if (slack_bytes(spec) > 0) expected.slack = device.allocate(slack_bytes(spec));
  }
}

size_t Expectation::bytes_needed(const Problem& problem) {
  size_t total = 0;
  for (const TensorSpec& spec : problem.tensors)
    total += spec.is_written() ? value_bytes(spec) + slack_bytes(spec) : 0;
  return total;
}

const Expectation::Answer& Expectation::answer() {
  if (!is_current()) evaluate();
  return answer_;
}

void Expectation::evaluate() {
  evaluated_on_.reset();
  Arguments arguments = originals_->arguments();
  for (const TensorSpec& spec : originals_->problem().tensors) {
    if (!spec.is_written()) continue;
    const auto& [values, slack, sums] = answer_.tensors[spec.name];
    device_->fill(values.get(), kNanPoison, value_bytes(spec));
    device_->fill(slack.get(), 0, slack_bytes(spec));
    arguments.tensors.push_back(row_major(
        spec, Part::result, {values.get(), wide_dtype(spec.dtype), reinterpret_cast<float*>(slack.get())}));
  }
  answer_.report = family_->oracle(Call(arguments));
  device_->synchronize();
  for (const TensorSpec& spec : originals_->problem().tensors) {
    if (!spec.is_written()) continue;
    Expected& expected = answer_.tensors[spec.name];
    expected.sums = device_->measure({expected.values.get(), wide_dtype(spec.dtype)}, spec.count());
    if (expected.sums.violations > 0)
      throw DeviceFault("the oracle never wrote ", element_name(spec, expected.sums.first_violation));
  }
  evaluated_on_ = originals_->current();
}

}  // namespace kbench
