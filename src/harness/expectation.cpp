#include "harness/expectation.h"

namespace kbench {

Evaluation begin_evaluation(Device& device, const Dims& dims) {
  const auto allocate = [&device, held = std::make_shared<std::vector<Buffer>>()](size_t bytes) -> void* {
    return held->emplace_back(device.allocate(bytes)).get();
  };
  const auto convert = [&device](Output to, Input from, int64_t count) { device.convert(to, from, count); };
  return {dims, device.info(), device.stream(), allocate, convert};
}

Expectation::Expectation(Device& device, const Family& family, Dims dims, const Rotation& rotation)
    : device_(&device), family_(&family), dims_(std::move(dims)), rotation_(&rotation) {
  for (const auto& [spec, copies, original] : rotation.tensors()) {
    if (!spec.is_written()) continue;
    Tensor& tensor = tensors_[spec.name];
    tensor.values = device.allocate(spec.count() * sizeof(double));
    if (spec.tolerance.has_open_elements) tensor.slack = device.allocate(spec.count() * sizeof(float));
    if (spec.role == Role::state) tensor.state = device.allocate(spec.bytes());
    has_state_ |= spec.role == Role::state;
  }
}

size_t Expectation::bytes_needed(const Problem& problem) {
  size_t total = 0;
  for (const TensorSpec& spec : problem.tensors) {
    if (!spec.is_written()) continue;
    total += spec.count() * (sizeof(double) + (spec.tolerance.has_open_elements ? sizeof(float) : 0));
    if (spec.role == Role::state) total += 2 * spec.bytes();
  }
  return total;
}

void Expectation::advance_to(int64_t calls) {
  if (!has_state_) calls = 1;
  if (calls_ == 0 || calls < calls_) {
    for (const auto& [spec, copies, original] : rotation_->tensors()) {
      if (spec.role == Role::state)
        device_->copy(tensors_[spec.name].state.get(), original.get(), spec.bytes());
    }
    evaluate();
    calls_ = 1;
  }
  for (; calls_ < calls && carry_state(); ++calls_) evaluate();
}

void Expectation::evaluate() {
  Evaluation evaluation = begin_evaluation(*device_, dims_);
  for (const auto& [spec, copies, original] : rotation_->tensors()) {
    if (spec.is_read()) evaluation.inputs[spec.name] = {original.get(), spec.dtype};
    if (!spec.is_written()) continue;
    const Tensor& tensor = tensors_[spec.name];
    if (tensor.state) evaluation.inputs[spec.name].data = tensor.state.get();
    device_->fill(tensor.values.get(), kPoisonByte, spec.count() * sizeof(double));
    if (tensor.slack) device_->fill(tensor.slack.get(), 0, spec.count() * sizeof(float));
    evaluation.outputs[spec.name] = {tensor.values.get(), DType::f64,
                                     reinterpret_cast<float*>(tensor.slack.get())};
  }
  family_->oracle(evaluation);
  device_->synchronize();
  for (const auto& [spec, copies, original] : rotation_->tensors()) {
    if (!spec.is_written()) continue;
    const Input values{tensors_[spec.name].values.get(), DType::f64};
    const double squares = device_->compare({values, values, nullptr, spec.count()}).sums.squared_expected;
    tensors_[spec.name].rms = std::sqrt(squares / static_cast<double>(spec.count()));
  }
}

bool Expectation::carry_state() {
  bool changed = false;
  for (const auto& [spec, copies, original] : rotation_->tensors()) {
    if (spec.role != Role::state) continue;
    Tensor& tensor = tensors_[spec.name];
    const Buffer next = device_->allocate(spec.bytes());
    device_->convert({next.get(), spec.dtype}, {tensor.values.get(), DType::f64}, spec.count());
    changed |= device_->find_difference({next.get(), 0, 1}, tensor.state.get(), spec.bytes()).has_value();
    tensor.state = next;
  }
  return changed;
}

}  // namespace kbench
