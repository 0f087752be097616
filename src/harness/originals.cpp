#include "harness/originals.h"

#include "model/tensor.h"

namespace kbench {

Originals::Originals(Device& device, const Family& family, Dims dims, Problem problem,
                     const Settings& settings)
    : device_(&device),
      family_(&family),
      dims_(std::move(dims)),
      problem_(std::move(problem)),
      seed_(mix_bits(settings.seed)),
      supplied_(settings.input_files, settings.input_mappings) {
  for (const TensorSpec& spec : problem_.tensors) {
    if (spec.is_read()) buffers_[spec.name] = device.allocate(spec.bytes());
  }
  fill(true);
}

size_t Originals::bytes_needed(const Problem& problem) {
  size_t total = 0;
  for (const TensorSpec& spec : problem.tensors) total += spec.is_read() ? spec.bytes() : 0;
  return total;
}

Arguments Originals::arguments() const {
  Arguments arguments = arguments_with_scratch(*device_, dims_);
  for (const TensorSpec& spec : problem_.tensors) {
    if (spec.is_read()) arguments.tensors.push_back(row_major(spec, Part::given, {data(spec), spec.dtype}));
  }
  return arguments;
}

void Originals::draw(uint64_t number, Pattern pattern) {
  if (current_ == Draw{number, pattern}) return;
  current_ = {number, pattern};
  fill(false);
}

void Originals::draw_again(uint64_t number) {
  current_ = {number};
  fill(false);
}

void Originals::move_state_on(const TensorSpec& spec, const std::byte* values) {
  device_->copy(data(spec), values, spec.bytes());
  current_.state_version = ++state_versions_;
}

void Originals::change_weights() {
  draw(0);
  current_.has_changed_weights = true;
  for (const TensorSpec& spec : problem_.tensors) {
    if (spec.generate_changed) generate(spec, spec.generate_changed, hash_text(spec.name, ~seed_));
  }
}

void Originals::restore_weights() {
  current_ = {};
  fill(true);
}

void Originals::fill(bool weights_too) {
  const uint64_t seed = seed_ + current_.number;
  const auto is_drawn = [&](const TensorSpec& spec) {
    return spec.is_read() && (weights_too || spec.role != Role::weight);
  };
  if (family_->draw_inputs) {
    Arguments all = arguments_with_scratch(*device_, dims_);
    all.seed = seed;
    for (const TensorSpec& spec : problem_.tensors) {
      if (is_drawn(spec)) all.tensors.push_back(row_major(spec, Part::result, {data(spec), spec.dtype}));
    }
    family_->draw_inputs(Call(all), current_.number);
    if (current_.pattern == Pattern::both_signs) family_->sign_patterned_inputs(Call(all));
  }
  for (const TensorSpec& spec : problem_.tensors) {
    if (!is_drawn(spec)) continue;
    if (const auto bytes = supplied_.find(spec)) {
      supply(spec, *bytes);
    } else if (!family_->draw_inputs) {
      generate(spec, spec.values, hash_text(spec.name, seed));
    }
    if (is_varied(spec, problem_))
      apply_pattern(*device_, *family_, current_.pattern, spec, data(spec), hash_text(spec.name, ~seed));
  }
}

// New values for a user's tensor are its own, moved along, so that they keep their distribution. Integers
// stay where they are, since they may be sorted.
void Originals::supply(const TensorSpec& spec, std::string_view bytes) {
  const size_t shift = is_integer(spec.dtype) ? 0 : current_.number * size_of(spec.dtype) % bytes.size();
  device_->copy(data(spec), bytes.data() + shift, bytes.size() - shift);
  device_->copy(data(spec) + bytes.size() - shift, bytes.data(), shift);
}

void Originals::generate(const TensorSpec& spec, const Values& values, uint64_t seed) {
  const Output tensor{data(spec), spec.dtype};
  if (!values.generate) {
    const int64_t row_length = matrix_columns(spec.extents);
    return device_->apply(Seeding{tensor, values.distribution, seed, row_length}, spec.count());
  }
  Arguments given = arguments();
  given.seed = seed;
  // A generator's threads could not share the bytes of a packed tensor.
  const Output filled =
      is_packed(spec.dtype) ? Output{given.allocate(spec.count() * sizeof(float)), DType::f32} : tensor;
  given.tensors.push_back(row_major(spec, Part::result, filled));
  values.generate(Call(given));
  if (is_packed(spec.dtype)) device_->apply(Conversion{tensor, {filled.data, filled.dtype}}, spec.count());
  device_->synchronize();
}

}  // namespace kbench
