// The checks that call a side directly.
#include <algorithm>

#include "harness/checks.h"

namespace kbench {
namespace {

// The harder inputs are far from those that the limits were set on. So that a kernel and a baseline of the
// same precision never fall on two sides of a limit by chance, the kernel gets this many times the room.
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

// The first copy holds the results of a call.
bool calls_differ(Bench& bench, Side& side) {
  constexpr int kMoreCalls = 3;
  const uint64_t first = checksum_of_results(bench.device(), bench.rotation());
  for (int call = 0; call < kMoreCalls; ++call) {
    side.reset(1, kNanPoison);
    side.call_once();
    if (checksum_of_results(bench.device(), bench.rotation()) != first) return true;
  }
  return false;
}

Verified first_call(Bench& bench, Side& side) {
  Verified verified;
  const auto failure = failure_of([&] { verified = bench.check_call(side); });
  if (!failure) return verified;
  const bool varies = calls_differ(bench, side);
  // A race may pass any of these by luck, but it does not leave the poison's NaN.
  const bool may_be_poison = !varies || failure->find("NaN") != std::string::npos;
  if (may_be_poison && passes_on_zeroed_workspace(bench, side))
    throw CheckFailure("needs a zeroed workspace, but a workspace starts with any contents: ", *failure);
  if (may_be_poison && passes_on_zeroed_outputs(bench, side)) {
    throw CheckFailure(
        *failure, "; it is right when its outputs start as zeros, so it reads an output before writing it, ",
        "or leaves zeros unwritten: outputs start poisoned, as NaN");
  }
  throw CheckFailure(
      *failure, varies
                    ? "; two calls on the same inputs differ from each other, so look for a race, such as a "
                      "missing barrier, with --sanitize racecheck"
                    : "");
}

int64_t finite_results(Bench& bench) {
  int64_t finite = 0;
  for (const auto& [name, expected] : bench.expected().tensors) finite += expected.sums.finite;
  return finite;
}

struct VariedInputs {
  Names names;
  bool are_within_range = true;
};

VariedInputs varied_inputs(Bench& bench) {
  VariedInputs varied;
  for (const TensorSpec& spec : bench.problem().tensors) {
    if (!is_varied(spec, bench.problem())) continue;
    const ErrorSums values = bench.device().measure({bench.originals().data(spec), spec.dtype}, spec.count());
    const auto [low, high, least_rms] = spec.range;
    varied.are_within_range &= spec.range.is_declared() && values.least_expected >= low &&
                               values.most_expected <= high && values.expected_rms() >= least_rms;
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
  for (Side& side : bench.sides()) note(report_of(row, bench, side), first_call(bench, side));
}

void check_finite_poison(Bench& bench, Row& row) {
  bench.originals().draw(0);
  for (Side& side : bench.sides()) {
    std::optional<uint64_t> checksum;
    for (const uint8_t poison : {kLargePoison, kNegativePoison}) {
      Verified verified = explaining(
          "right on its first call, but not with large values in place of NaN round its inputs and in its "
          "outputs, workspace and shared memory (a read out of bounds, an output left as it was, or a race?)",
          [&] { return bench.check_call(side, poison); });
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
    // Such values are outside what the operation is defined on.
    if (finite_results(bench) < finite_at_first) continue;
    const auto failure = failure_of([&] { bench.check_call(bench.kernel(), kNanPoison, leniency); });
    if (!failure || failure_of([&] { bench.check_call(bench.baseline()); })) continue;
    const VariedInputs varied = varied_inputs(bench);
    const std::string message = concat("wrong on ", name_of(pattern), " (", join(varied.names, ", "),
                                       "), where the baseline is right: ", *failure);
    if (varied.are_within_range || settings.strict) throw CheckFailure(message);
    row.warnings.push_back(message);
  }
}

}  // namespace kbench
