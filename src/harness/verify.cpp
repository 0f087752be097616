#include "harness/verify.h"

#include <algorithm>
#include <list>
#include <set>

#include "harness/wrong_places.h"
#include "harness/wrong_values.h"

namespace kbench {
namespace {

// One element, brought to the host.
class Element {
 public:
  Element(Device& device, Input tensor, int64_t index)
      : dtype_(tensor.dtype), place_(is_packed(dtype_) ? index % 2 : 0) {
    const auto* data = static_cast<const std::byte*>(tensor.data);
    device.copy(bytes_.data(), data + bytes_of(dtype_, index - place_), size_of(dtype_));
  }

  double value() const { return view()[place_]; }
  bool holds(uint8_t poison) const {
    return std::all_of(bytes_.begin(), bytes_.begin() + size_of(dtype_),
                       [&](uint8_t byte) { return byte == poison; });
  }
  std::string text() const {
    if (is_integer(dtype_)) return concat(view().integer(place_));
    return std::isnan(value()) ? "NaN" : significant(value(), 8);
  }

 private:
  Input view() const { return {bytes_.data(), dtype_}; }

  DType dtype_;
  int64_t place_;
  alignas(double) std::array<uint8_t, sizeof(double)> bytes_{};
};

// Copies with the same bits as one that passed need no second look.
template <class Visit>
void for_each_distinct(Device& device, const GuardedBuffer& buffer, int64_t count, const Visit& visit) {
  for (int64_t copy = 0;;) {
    visit(copy);
    if (copy + 1 == count) return;
    const auto other =
        device.find_difference(buffer.copies(copy + 1, count - copy - 1), buffer.data(copy), buffer.bytes());
    if (!other) return;
    copy += 1 + other->copy;
  }
}

void verify_unchanged(Device& device, const TensorSpec& spec, std::byte* held, const std::byte* original) {
  const auto difference = device.find_difference({held, 0, 1}, original, spec.bytes());
  if (!difference) return;
  const auto index = static_cast<int64_t>(difference->offset) * 8 / format_of(spec.dtype).bits;
  throw CheckFailure("changed its input: ", element_name(spec, index), " is ",
                     Element(device, {held, spec.dtype}, index).text(), ", was ",
                     Element(device, {original, spec.dtype}, index).text());
}

// The rest of a failure's message: where the wrong elements lie, and what they hold.
std::string diagnose(const Verifier& verifier, const TensorSpec& spec, Comparison comparison) {
  constexpr int64_t kMaxElements = int64_t{1} << 26;
  if (verifier.wrong_elements == nullptr) return {};
  if (spec.count() > kMaxElements) return "; --shrink finds a shape small enough to map";
  std::list<std::vector<double>> memory;
  const auto on_host = [&](const void* data, size_t bytes) {
    void* copy = memory.emplace_back(ceil_div(bytes, sizeof(double))).data();
    verifier.device.copy(copy, data, bytes);
    return copy;
  };
  for (Input* tensor : {&comparison.actual, &comparison.expected})
    tensor->data = on_host(tensor->data, bytes_of(tensor->dtype, spec.count()));
  if (comparison.slack != nullptr)
    comparison.slack = static_cast<float*>(on_host(comparison.slack, spec.count() * sizeof(float)));
  std::vector<bool> is_wrong(spec.count());
  for (int64_t index = 0; index < spec.count(); ++index) {
    ErrorSums own;
    own.add(comparison, index);
    is_wrong[index] = own.violations > 0;
  }
  const WrongElements& wrong =
      verifier.wrong_elements->emplace(locate_wrong(spec.name, spec.extents, is_wrong));
  const std::string relation = relate_wrong(comparison, spec.extents, is_wrong);
  return concat(", ", wrong.where, relation.empty() ? "" : "; they ", relation);
}

// For an fp32 GEMM whose error has the size of rounding its operands to 11 bits.
std::string tf32_remark(const Verifier& verifier, const TensorSpec& spec, const ErrorTally& tally) {
  constexpr double kMinError = 3e-5;
  constexpr double kMaxError = 1.5e-3;
  const Problem& problem = verifier.limits;
  const bool is_problem = static_cast<bool>(verifier.family.draw_inputs);
  const bool has_gemm = is_problem ? problem.flops > 0 : problem.unit.kind != Unit::Kind::unknown;
  const ErrorSummary error = summarise(tally, spec.count());
  const bool is_spread = error.max_abs < 50 * error.mean_abs;
  if (!verifier.device.info().is_gpu || spec.dtype != DType::f32 || !has_gemm || !is_spread ||
      !(error.rel_l2 > kMinError && error.rel_l2 < kMaxError))
    return {};
  return concat("; its relative L2 error of ", significant(error.rel_l2, 2),
                " is the size that TF32 gives, which is ",
                "tl.dot's default: multiply in fp32, as with input_precision=\"ieee\", or ",
                is_problem ? "allow it on both sides with --precision tf32" : "declare the precision tf32");
}

[[noreturn]] void report_element(const Verifier& verifier, const TensorSpec& spec,
                                 const Comparison& comparison, const ErrorTally& tally) {
  const ErrorSums& sums = tally.sums;
  const int64_t index = sums.first_violation;
  const Element actual(verifier.device, comparison.actual, index);
  const Element expected(verifier.device, comparison.expected, index);
  // A small integer may equal the poison by chance.
  const bool is_plainly_unwritten = !is_integer(spec.dtype) || size_of(spec.dtype) > 1;
  const std::string found =
      !actual.holds(verifier.poison) || spec.is_read() ? "is " + actual.text()
      : is_plainly_unwritten
          ? concat("was never written, or comes from memory that holds no input (it is the poison, ",
                   actual.text(), ")")
          : concat("is ", actual.text(), " or was never written");
  const double limit = std::isfinite(expected.value()) ? comparison.limit_at(expected.value()) : 0;
  throw CheckFailure(element_name(spec, index), " ", found, ", expected ", expected.text(),
                     limit > 0 ? " within " + significant(limit, 2) : "", "; ", sums.violations, " of ",
                     spec.count(), " elements are outside the tolerance",
                     diagnose(verifier, spec, comparison), tf32_remark(verifier, spec, tally));
}

void verify_as_stated(const Verifier& verifier, const TensorSpec& spec, const std::byte* data,
                      ErrorSummary& worst) {
  const auto [absolute, relative, matched_share, error_cap] = *verifier.answer.report.stated;
  const Comparison comparison{
      .actual = {data, spec.dtype},
      .expected = {verifier.answer.tensors.at(spec.name).values.get(), wide_dtype(spec.dtype)},
      .count = spec.count(),
      .relative = verifier.leniency * relative,
      .floor = verifier.leniency * absolute};
  const ErrorTally tally = verifier.device.compare(comparison);
  const ErrorSums& sums = tally.sums;
  const bool has_too_many =
      static_cast<double>(spec.count() - sums.violations) < matched_share * static_cast<double>(spec.count());
  if (has_too_many || !std::isfinite(sums.abs_error)) report_element(verifier, spec, comparison, tally);
  if (sums.max_abs > verifier.leniency * error_cap)
    throw CheckFailure(spec.name, " is off by up to ", significant(sums.max_abs, 3),
                       ", over the workload's cap of ", error_cap);
  if (sums.squared_actual == 0 && sums.squared_expected > 0) throw CheckFailure(spec.name, " is all zeros");
  worst = worst_of(worst, summarise(tally, spec.count()));
}

void verify_values(const Verifier& verifier, const TensorSpec& spec, const std::byte* data,
                   ErrorSummary& worst) {
  if (verifier.answer.report.stated) return verify_as_stated(verifier, spec, data, worst);
  const auto& measured = verifier.answer.report.limits;
  const Limit& limit = measured.contains(spec.name) ? measured.at(spec.name) : spec.limit;
  if (limit.own_comparison) return;
  const auto& [values, slack, sums] = verifier.answer.tensors.at(spec.name);
  const double floor = limit.rms_fraction * sums.expected_rms();
  const double leniency = verifier.leniency;
  const Comparison comparison{
      .actual = {data, spec.dtype},
      .expected = {values.get(), wide_dtype(spec.dtype)},
      .slack = reinterpret_cast<const float*>(slack.get()),
      .count = spec.count(),
      .ulps = leniency * limit.ulps,
      .relative = leniency * limit.relative,
      .floor = leniency * (limit.floor_cap > 0 ? std::min(floor, limit.floor_cap) : floor)};
  const ErrorTally tally = verifier.device.compare(comparison);
  if (tally.sums.violations > 0) report_element(verifier, spec, comparison, tally);

  const ErrorSummary summary = summarise(tally, spec.count());
  if (limit.rel_l2 > 0 && !(summary.rel_l2 <= leniency * limit.rel_l2)) {
    throw CheckFailure(spec.name, " has a relative L2 error of ", significant(summary.rel_l2, 3),
                       ", over the tolerance of ", significant(leniency * limit.rel_l2, 3),
                       tf32_remark(verifier, spec, tally));
  }
  worst = worst_of(worst, summary);
}

// The family's function is plain host code, so everything is copied there.
void compare_by_family(const Verifier& verifier, int64_t copy) {
  if (!verifier.family.compare)
    throw DeviceFault("a limit says own_comparison, but the family has no `compare`");
  std::list<std::vector<uint64_t>> memory;
  Arguments arguments{.dims = verifier.originals.arguments().dims};
  arguments.allocate = [&](size_t bytes) -> void* {
    return memory.emplace_back(ceil_div(bytes, sizeof(uint64_t))).data();
  };
  const auto add = [&](const TensorSpec& spec, Part part, DType dtype, const std::byte* data) {
    void* on_host = arguments.allocate(bytes_of(dtype, spec.count()));
    verifier.device.copy(on_host, data, bytes_of(dtype, spec.count()));
    arguments.tensors.push_back(row_major(spec, part, {on_host, dtype}));
  };
  for (const Rotation::Copies& tensor : verifier.rotation.tensors()) {
    const TensorSpec& spec = tensor.spec;
    // A problem keeps what it needs of its inputs, which may be huge.
    if (verifier.family.draw_inputs && !spec.limit.own_comparison) continue;
    if (spec.is_read()) add(spec, Part::given, spec.dtype, verifier.originals.data(spec));
    if (!spec.is_written()) continue;
    add(spec, Part::result, spec.dtype, verifier.rotation.elements(tensor, copy).get());
    add(spec, Part::expected, wide_dtype(spec.dtype), verifier.answer.tensors.at(spec.name).values.get());
  }
  verifier.family.compare(Call(arguments));
}

}  // namespace

void verify_nothing_else_changed(Device& device, const Originals& originals, const Rotation& rotation,
                                 int64_t count) {
  for (const Rotation::Copies& tensor : rotation.tensors()) {
    tensor.buffer.check_guards(count);
    if (tensor.spec.is_written()) continue;
    for_each_distinct(device, tensor.buffer, count, [&](int64_t copy) {
      verify_unchanged(device, tensor.spec, rotation.elements(tensor, copy).get(),
                       originals.data(tensor.spec));
    });
  }
}

uint64_t checksum_of_results(Device& device, const Rotation& rotation) {
  uint64_t checksum = 0;
  for (const Rotation::Copies& tensor : rotation.tensors()) {
    if (!tensor.spec.is_written()) continue;
    const Buffer held = rotation.elements(tensor, 0);
    checksum =
        mix_bits(checksum) + device.measure({held.get(), tensor.spec.dtype}, tensor.spec.count()).checksum;
  }
  return checksum;
}

Verified Verifier::verify(int64_t count) const {
  verify_nothing_else_changed(device, originals, rotation, count);
  Verified verified{.error = {}, .checksum = checksum_of_results(device, rotation)};
  std::set<int64_t> distinct;
  for (size_t i = 0; i < limits.tensors.size(); ++i) {
    const Rotation::Copies& tensor = rotation.tensors()[i];
    if (!tensor.spec.is_written()) continue;
    for_each_distinct(device, tensor.buffer, count, [&](int64_t copy) {
      distinct.insert(copy);
      verify_values(*this, limits.tensors[i], rotation.elements(tensor, copy).get(), verified.error);
    });
  }
  verified.copies_agree = distinct.size() == 1;
  const auto is_left_to_family = [](const TensorSpec& spec) { return spec.limit.own_comparison; };
  if ((family.compare && !family.draw_inputs) || std::ranges::any_of(limits.tensors, is_left_to_family)) {
    for (const int64_t copy : distinct) compare_by_family(*this, copy);
  }
  return verified;
}

}  // namespace kbench
