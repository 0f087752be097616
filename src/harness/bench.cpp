#include "harness/bench.h"

#include <algorithm>

#include "harness/rounds.h"

namespace kbench {

Bench::Bench(Device& device, BenchSpec spec, const std::vector<Entrant>& entrants, Announce announce)
    : Bench(device, spec, spec.family->describe(spec.dims, ""), entrants, std::move(announce)) {}

Bench::Bench(Device& device, BenchSpec& spec, const Problem& problem, const std::vector<Entrant>& entrants,
             Announce announce)
    : device_(&device),
      spec_(std::move(spec)),
      announce_(std::move(announce)),
      length_(choose_length(problem, entrants)),
      originals_(device, *spec_.family, spec_.dims, problem, spec_.settings),
      rotation_(device, originals_, length_.copies, spec_.settings),
      expectation_(device, *spec_.family, originals_) {
  for (const Entrant& entrant : entrants) add_side(entrant);
}

MemoryNeeds Bench::needs_of(const Implementation& implementation, const Problem& problem) const {
  Arguments arguments = arguments_on(device_->info(), spec_.dims);
  arguments.precision = implementation.precision;
  for (const TensorSpec& tensor : problem.tensors) arguments.tensors.push_back(laid_out(tensor, nullptr));
  try {
    if (!device_->info().is_gpu && !implementation.runs_on_cpu)
      throw Unsupported("an artifact's kernel needs a GPU");
    return implementation.needs(Call(arguments));
  } catch (const Unsupported& reason) {
    throw Unsupported(implementation.name, ": ", reason.what());
  }
}

Bench::Length Bench::choose_length(const Problem& problem, const std::vector<Entrant>& entrants) const {
  // Copying and checking more than this takes longer than the timing.
  constexpr size_t kMaxRotatedBytes = size_t{16} << 30;
  const Settings& settings = spec_.settings;
  std::vector<MemoryNeeds> needs;
  for (const Entrant& entrant : entrants) needs.push_back(needs_of(*entrant.implementation, problem));
  const auto bytes_for = [&](int64_t copies) {
    size_t total = Rotation::bytes_needed(problem, copies, settings);
    for (const MemoryNeeds& one : needs) total += Side::bytes_needed(one, copies, settings);
    return total;
  };
  const size_t needed = Originals::bytes_needed(problem) + Expectation::bytes_needed(problem) + bytes_for(1);
  const size_t free = device_->free_bytes();
  if (needed > free) {
    throw Unsupported("needs ", needed, " bytes (", human_bytes(static_cast<double>(needed)),
                      ") for its tensors and checks, and ", free, " bytes (",
                      human_bytes(static_cast<double>(free)), ") are free");
  }

  size_t touched = 0;
  for (const TensorSpec& tensor : problem.tensors) touched += touched_bytes(tensor);
  const bool one_copy = settings.check_only || spec_.timer == Timer::event;
  const int64_t wanted = rotation_length(device_->info(), spec_.cache, touched,
                                         one_copy ? 1 : settings.iters.value_or(kMaxAdaptiveIters));
  // Half of what is left stays for the oracle and the libraries.
  const size_t spare = std::min((free - needed) / 2, kMaxRotatedBytes);
  const auto fitting = static_cast<int64_t>(1 + spare / (bytes_for(2) - bytes_for(1)));
  return {std::min(wanted, fitting), fitting < wanted};
}

Side& Bench::add_side(const Entrant& entrant) {
  const Implementation& implementation = *entrant.implementation;
  const Stage stage{*device_, rotation_, spec_.dims, spec_.settings, spec_.cache, spec_.avoids_capture,
                    announce_};
  Side& side = sides_.emplace_back(stage, implementation,
                                   concat(entrant.is_baseline ? "baseline " : "", implementation.name),
                                   needs_of(implementation, problem()), entrant.plan);
  if (implementation.is_python) make_first_calls(side);
  return side;
}

// The very first call is the one that tunes, so it can be wrong where every later one is right.
void Bench::make_first_calls(Side& side) {
  if (is_checked()) {
    if (const auto failure = failure_of([&] { check_call(side); }))
      spec_.failures->of_first_calls.try_emplace(&side.implementation(), *failure);
  }
  side.doing("preparing", [&] { side.warm_up_copies(); });
}

bool Bench::has_state() const {
  return std::ranges::find(problem().tensors, Role::state, &TensorSpec::role) != problem().tensors.end();
}

const Expectation::Answer& Bench::expected() {
  if (!expectation_.is_current()) announce_("running the oracle");
  return expectation_.answer();
}

Verifier Bench::verifier_for(const Side& side) {
  side.check_guards();
  const Family& family = *spec_.family;
  return {*device_,  family,     originals_,
          rotation_, expected(), family.describe(spec_.dims, side.implementation().precision)};
}

Verified Bench::verify(const Side& side, int64_t count, uint8_t poison, double leniency) {
  Verifier verifier = verifier_for(side);
  verifier.poison = poison;
  verifier.leniency = leniency;
  verifier.wrong_elements = &spec_.failures->latest_place;
  return verifier.verify(count);
}

bool Bench::passes(const Side& side) {
  return !failure_of([&] { verifier_for(side).verify(1); });
}

Verified Bench::check_call(Side& side, uint8_t poison, double leniency) {
  expected();
  return side.doing("checking", [&] {
    side.reset(1, poison);
    side.call_once();
    return verify(side, 1, poison, leniency);
  });
}

}  // namespace kbench
