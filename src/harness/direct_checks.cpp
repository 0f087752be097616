// The checks that call a side directly.
#include <algorithm>

#include "harness/checks.h"

namespace kbench {
namespace {

// The harder inputs are far from those that the tolerances were set on. So that a kernel and a baseline of
// the same precision never fall on two sides of a tolerance by chance, the kernel gets this many times the
// room.
constexpr double kHarderLeniency = 4;
// A baseline of another precision says less about what the kernel's own can reach.
constexpr double kLeniencyAcrossPrecisions = 16;

bool passes_on_zeroed_workspace(Bench& bench, Side& side) {
  side.reset(1, kNanPoison);
  if (!side.zero_workspace()) return false;
  side.call_once();
  return bench.passes(side);
}

bool passes_on_zeroed_outputs(Bench& bench, Side& side) {
  side.reset(1, kNanPoison);
  bench.rotation().zero_outputs();
  side.call_once();
  return bench.passes(side);
}

// A copy of each written tensor of the first copy.
std::vector<Buffer> keep_results(Bench& bench) {
  std::vector<Buffer> kept;
  for (const Rotation::Copies& tensor : bench.rotation().tensors()) {
    const size_t bytes = tensor.spec.is_written() ? tensor.spec.bytes() : 0;
    kept.push_back(bench.device().allocate(bytes));
    if (bytes > 0) bench.device().copy(kept.back().get(), bench.rotation().elements(tensor, 0).get(), bytes);
  }
  return kept;
}

// Whether calls on the same inputs differ by enough to account for the error of the one that the first copy
// holds. Last bits that vary, as with atomics, say nothing of a fixed error.
bool variation_explains_error(Bench& bench, Side& side) {
  constexpr int kMoreCalls = 3;
  constexpr double kShareOfError = 0.25;
  Device& device = bench.device();
  const std::vector<Buffer> first = keep_results(bench);
  for (int call = 0; call < kMoreCalls; ++call) {
    side.reset(1, kNanPoison);
    side.call_once();
    for (size_t i = 0; i < first.size(); ++i) {
      const Rotation::Copies& tensor = bench.rotation().tensors()[i];
      const TensorSpec& spec = tensor.spec;
      if (!spec.is_written()) continue;
      const Input before{first[i].get(), spec.dtype};
      const Input expected{bench.expected().tensors.at(spec.name).values.get(), wide_dtype(spec.dtype)};
      const Buffer again = bench.rotation().elements(tensor, 0);
      const double error = device.compare({before, expected, nullptr, spec.count()}).sums.max_abs;
      const double change =
          device.compare({{again.get(), spec.dtype}, before, nullptr, spec.count()}).sums.max_abs;
      if (change > 0 && change >= kShareOfError * error) return true;
    }
  }
  return false;
}

// Throws the failure, with no cause but one that further calls show.
[[noreturn]] void explain_failure(Bench& bench, Side& side, const std::string& failure) {
  const bool holds_poison = failure.find("NaN") != std::string::npos;
  const bool varies = !holds_poison && variation_explains_error(bench, side);
  if (varies) {
    throw CheckFailure(failure,
                       "; two calls on the same inputs differ from each other by about as much, so look for ",
                       "a race, such as a missing barrier, with --sanitize racecheck");
  }
  if (passes_on_zeroed_workspace(bench, side))
    throw CheckFailure("needs a zeroed workspace, but a workspace starts with any contents: ", failure);
  if (passes_on_zeroed_outputs(bench, side)) {
    throw CheckFailure(
        failure, "; it is right when its outputs start as zeros, so it reads an output before writing it, ",
        "or leaves zeros unwritten: outputs start poisoned, as NaN");
  }
  const std::string remark = side.plan().remarks().on_failure;
  throw CheckFailure(failure, remark.empty() ? "" : "; ", remark);
}

Verified first_call(Bench& bench, Side& side, Row& row) {
  Verified verified;
  if (const auto failure = failure_of([&] { verified = bench.check_call(side); })) {
    if (!bench.spec().family->may_zero_outputs || !passes_on_zeroed_outputs(bench, side))
      explain_failure(bench, side, *failure);
    side.zero_outputs_in_every_call();
    add_unique(
        row.warnings,
        side.label() + " needs zeroed outputs, as its format allows, so its time includes zeroing them");
    return bench.check_call(side);
  }
  const auto& earlier = bench.spec().failures->of_first_calls;
  const auto very_first = earlier.find(&side.implementation());
  if (very_first == earlier.end()) return verified;
  throw CheckFailure("wrong on its very first call, and right on a later one: ", very_first->second,
                     "; if it is autotuned, a tensor that it updates needs restore_value or reset_to_zero");
}

Verified call_with_finite_poison(Bench& bench, Side& side, uint8_t poison) {
  Verified verified;
  const auto failure = failure_of([&] { verified = bench.check_call(side, poison); });
  if (!failure) return verified;
  const auto fails_with = [&](uint8_t byte) {
    return failure_of([&] { bench.check_call(side, byte); }).has_value();
  };
  if (fails_with(kNanPoison) || !fails_with(poison))
    throw CheckFailure("right on some calls and wrong on others, on the same inputs: ", *failure);
  throw CheckFailure(
      "right with NaN round its inputs and in its outputs, workspace and shared memory, but not with large "
      "values there, so it reads memory that holds no input: ",
      *failure);
}

// Whether the first copy has a NaN or an infinity where the oracle has none.
bool lost_finite_results(Bench& bench) {
  return std::ranges::any_of(bench.rotation().tensors(), [&](const Rotation::Copies& tensor) {
    const TensorSpec& spec = tensor.spec;
    if (!spec.is_written()) return false;
    const Buffer held = bench.rotation().elements(tensor, 0);
    const Input expected{bench.expected().tensors.at(spec.name).values.get(), wide_dtype(spec.dtype)};
    return !std::isfinite(
        bench.device().compare({{held.get(), spec.dtype}, expected, nullptr, spec.count()}).sums.abs_error);
  });
}

int64_t finite_results(Bench& bench) {
  int64_t finite = 0;
  for (const auto& [name, expected] : bench.expected().tensors) finite += expected.sums.finite;
  return finite;
}

// False for values that are outside what the operation is defined on.
bool is_defined(Bench& bench, int64_t usual_finite_results) {
  try {
    return finite_results(bench) >= usual_finite_results;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Unsupported&) {
    return false;
  }
}

struct VariedInputs {
  Names names;
  bool are_within_range = true;
  bool have_declared_range = false;
};

VariedInputs varied_inputs(Bench& bench, Pattern pattern) {
  VariedInputs varied;
  for (const TensorSpec& spec : bench.problem().tensors) {
    if (!is_varied(spec, bench.problem())) continue;
    const ErrorSums values = bench.device().measure({bench.originals().data(spec), spec.dtype}, spec.count());
    const auto [low, high, least_rms] = spec.range;
    const bool is_within_range = spec.range.is_declared() && values.least_expected >= low &&
                                 values.most_expected <= high && values.expected_rms() >= least_rms;
    varied.are_within_range &= is_within_range || is_signed_by_family(*bench.spec().family, pattern, spec);
    varied.have_declared_range |= spec.range.is_declared() && !bench.spec().family->infers_ranges;
    varied.names.push_back(concat(spec.name, " from ", significant(values.least_expected, 3), " to ",
                                  significant(values.most_expected, 3)));
  }
  return varied;
}

}  // namespace

void check_first_call(Bench& bench, Row& row) {
  bench.originals().draw(0);
  const OracleReport& report = bench.expected().report;
  row.details.merge(report.details);
  for (const std::string& warning : report.warnings) add_unique(row.warnings, warning);
  for (Side& side : bench.sides()) note(report_of(row, bench, side), first_call(bench, side, row));
}

void check_finite_poison(Bench& bench, Row& row) {
  bench.originals().draw(0);
  for (Side& side : bench.sides()) {
    std::optional<uint64_t> checksum;
    for (const uint8_t poison : {kLargePoison, kNegativePoison}) {
      Verified verified = call_with_finite_poison(bench, side, poison);
      verified.copies_agree =
          std::exchange(checksum, verified.checksum).value_or(verified.checksum) == verified.checksum;
      note(report_of(row, bench, side), verified);
    }
  }
}

// The oracle starts from the state that the side left, so one call's rounding is not held against the next.
void check_second_call(Bench& bench, Row& row) {
  if (!bench.has_state()) return;
  for (Side& side : bench.sides()) {
    bench.originals().draw(0);
    side.doing("checking", [&] {
      side.reset(1, kNanPoison);
      side.call_once();
    });
    for (const Rotation::Copies& tensor : bench.rotation().tensors()) {
      if (tensor.spec.role == Role::state)
        bench.originals().move_state_on(tensor.spec, bench.rotation().elements(tensor, 0).get());
    }
    note(report_of(row, bench, side), explaining("right on its first call, but not on the state that it left",
                                                 [&] { return bench.check_call(side); }));
  }
}

void check_own_allocations(Bench& bench, Row& row) {
  Side& side = bench.kernel();
  if (!side.plan().returned || side.implementation().kind == ImplementationKind::framework) return;
  bench.originals().draw(0);
  side.plan().returned->poison_next_allocations();
  try {
    explaining("right only while the tensors that it allocates hold what was there before",
               [&] { return bench.check_call(side); });
  } catch (const DeviceFault& obstacle) {
    bench.device().synchronize();  // throws again if the device has faulted
    row.warnings.push_back("its own allocations were not poisoned: " + split(obstacle.what(), "\n").back());
  }
}

void check_harder_inputs(Bench& bench, Row& row) {
  const Settings& settings = bench.spec().settings;
  const auto varies = [&](const TensorSpec& spec) { return is_varied(spec, bench.problem()); };
  const bool is_its_own_baseline = &bench.kernel().implementation() == &bench.baseline().implementation();
  if (settings.check == "basic" || is_its_own_baseline ||
      std::ranges::none_of(bench.problem().tensors, varies))
    return;

  bench.originals().draw(0);
  const int64_t finite_at_first = finite_results(bench);
  const bool precisions_differ =
      bench.kernel().implementation().precision != bench.baseline().implementation().precision;
  const double leniency = precisions_differ ? kLeniencyAcrossPrecisions : kHarderLeniency;
  for (const Pattern pattern : kHarderPatterns) {
    bench.originals().draw(0, pattern);
    if (!is_defined(bench, finite_at_first)) continue;
    const auto failure = failure_of([&] { bench.check_call(bench.kernel(), kNanPoison, leniency); });
    if (!failure) continue;
    const bool is_not_finite = lost_finite_results(bench);
    if (failure_of([&] { bench.check_call(bench.baseline()); })) continue;
    const VariedInputs varied = varied_inputs(bench, pattern);
    const std::string message = concat("wrong on ", name_of(pattern), " (", join(varied.names, ", "),
                                       "), where the baseline is right: ", *failure);
    if (varied.are_within_range || settings.strict) throw CheckFailure(message);
    if (is_not_finite && !varied.have_declared_range)
      throw CheckFailure(message, "; where such inputs cannot occur, declare their range");
    row.warnings.push_back(message);
    row.fails_harder_input = true;
  }
}

}  // namespace kbench
