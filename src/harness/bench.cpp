#include "harness/bench.h"

#include "harness/dump.h"
#include "harness/verify.h"

namespace kbench {
namespace {

// Long enough to drown the cost of starting a region, short enough for many rounds.
constexpr double kAdaptiveRegionUs = 10'000;
// Enough to show a kernel that is right only once.
constexpr int64_t kCheckOnlyIters = 2;

}  // namespace

template <class Work>
auto Bench::on_side(size_t side, std::string_view activity, const Work& work) {
  const std::string who = concat(side == kBaseline ? "baseline " : "", spec_.implementations[side]->name);
  announce_(concat(activity, " ", who));
  try {
    return work();
  } catch (const CheckFailure& failure) {
    throw CheckFailure(who, ": ", failure.what());
  } catch (const Unsupported& reason) {
    throw Unsupported(who, ": ", reason.what());
  }
}

Bench::Bench(Device& device, BenchSpec spec, Announce announce)
    : device_(&device),
      spec_(std::move(spec)),
      announce_(std::move(announce)),
      problem_(spec_.family->describe(spec_.dims, "")),
      rotation_(make_rotation()),
      expectation_(device, *spec_.family, spec_.dims, rotation_) {
  for (const size_t side : {kKernel, kBaseline}) {
    sides_.emplace_back(device, *spec_.implementations[side], spec_.dims, rotation_, spec_.settings);
    on_side(side, "preparing", [&] {
      sides_[side].prepare(spec_.plans ? (*spec_.plans)[side]
                                       : sides_[side].choose(spec_.cache, spec_.settings));
    });
  }
}

Rotation Bench::make_rotation() const {
  require_support();
  size_t touched = 0;
  for (const TensorSpec& tensor : problem_.tensors) touched += tensor.bytes();
  const bool one_copy = spec_.settings.check_only || spec_.timer == Timer::event;
  const int64_t most_calls = one_copy ? 1 : spec_.settings.iters.value_or(kMostAdaptiveIters);
  const int64_t copies = rotation_length(device_->info(), spec_.cache, touched, most_calls);
  require_memory(copies);
  return {*device_, problem_, copies, spec_.settings};
}

void Bench::require_support() const {
  for (const Implementation* implementation : spec_.implementations) {
    if (!implementation->why_unsupported) continue;
    const std::string reason = implementation->why_unsupported(spec_.dims, device_->info());
    if (!reason.empty()) throw Unsupported(implementation->name, ": ", reason);
  }
}

void Bench::require_memory(int64_t copies) const {
  size_t needed =
      Rotation::bytes_needed(problem_, copies, spec_.settings) + Expectation::bytes_needed(problem_);
  for (const Implementation* implementation : spec_.implementations) {
    needed += Side::bytes_needed(memory_needs(*implementation, spec_.dims, device_->info()), copies,
                                 spec_.settings);
  }
  const size_t free = device_->free_bytes();
  if (needed <= free) return;
  throw Unsupported("needs ", needed, " bytes (", human_bytes(static_cast<double>(needed)),
                    ") for its tensors and checks, and ", free, " bytes (",
                    human_bytes(static_cast<double>(free)), ") are free");
}

void Bench::reset(size_t side) {
  rotation_.reset();
  sides_[side].poison_workspace();
  device_->synchronize();
}

void Bench::call_once(size_t side) {
  sides_[side].launches().front()();
  device_->synchronize();
}

ErrorSummary Bench::verify_side(size_t side, int64_t calls) {
  sides_[side].check_guards();
  const Problem limits = spec_.family->describe(spec_.dims, sides_[side].implementation().precision);
  return verify(*device_, limits, rotation_, expectation_, calls);
}

bool Bench::passes_on_zeroed_workspace(size_t side) {
  reset(side);
  if (!sides_[side].zero_workspace()) return false;
  call_once(side);
  try {
    verify_side(side, 1);
    return true;
  } catch (const CheckFailure&) {
    return false;
  }
}

ErrorSummary Bench::check_direct(size_t side) {
  announce_("running the oracle");
  expectation_.advance_to(1);
  return on_side(side, "checking", [&] {
    reset(side);
    call_once(side);
    try {
      return verify_side(side, 1);
    } catch (const CheckFailure& failure) {
      if (!passes_on_zeroed_workspace(side)) throw;
      throw CheckFailure("needs a zeroed workspace, but a workspace starts with any contents: ",
                         failure.what());
    }
  });
}

void Bench::record() {
  const Settings& settings = spec_.settings;
  double slower_us = 0;
  if (!settings.check_only && (!settings.iters || !settings.warmup)) {
    for (const size_t side : {kKernel, kBaseline}) {
      on_side(side, "timing", [&] {
        slower_us = std::max(slower_us, estimate_call_us(*device_, sides_[side].launches().front()));
      });
    }
  }
  const int64_t fitting = calls_to_fill(kAdaptiveRegionUs, slower_us, kMostAdaptiveIters);
  iters_ = settings.check_only ? kCheckOnlyIters : settings.iters.value_or(fitting);
  warmup_ = settings.check_only ? 0 : settings.warmup.value_or(fitting / 4);
  for (const size_t side : {kKernel, kBaseline}) {
    on_side(side, "warming up", [&] {
      const std::vector<Launch>& launches = sides_[side].launches();
      for (int64_t call = 0; call < warmup_; ++call) launches[call % launches.size()]();
      device_->synchronize();
      regions_[side] = device_->record(spec_.timer, launches, calls_per_region());
    });
  }
}

double Bench::time_region(size_t side) {
  rotation_.restore_state();
  if (spec_.cache == Cache::cold) device_->empty_cache();
  return regions_[side]->run();
}

PairedSamples Bench::time() {
  // The first run of a region pays for its upload.
  for (const size_t side : {kKernel, kBaseline}) on_side(side, "timing", [&] { time_region(side); });
  announce_(concat("timing ", sides_[kKernel].implementation().name, " against ",
                   sides_[kBaseline].implementation().name));
  return run_rounds({.kernel = [&] { return time_region(kKernel); },
                     .baseline = [&] { return time_region(kBaseline); },
                     .regions_per_round = iters_ / calls_per_region()},
                    spec_.settings);
}

std::array<ErrorSummary, 2> Bench::check_timed() {
  rotation_.draw_values();
  expectation_.invalidate();
  std::array<ErrorSummary, 2> errors;
  for (const size_t side : {kKernel, kBaseline}) {
    errors[side] = on_side(side, "checking the timed path of", [&] {
      reset(side);
      regions_[side]->run();
      try {
        return verify_side(side, calls_per_region());
      } catch (const CheckFailure& failure) {
        throw CheckFailure(
            "right on its first call, but not on the timed path with new values at the same ",
            "addresses (a cached result, a race, or work on another stream?): ", failure.what());
      }
    });
  }
  return errors;
}

void Bench::run_direct(size_t side) {
  on_side(side, "running", [&] {
    reset(side);
    call_once(side);
  });
}

void Bench::dump(const Case& spec) {
  announce_("running the oracle");
  expectation_.advance_to(1);
  run_direct(kKernel);
  announce_("saving the tensors");
  dump_tensors(*device_, rotation_, expectation_, spec, dump_path(spec_.settings.dump_folder, spec));
}

ErrorSummary Bench::distance() {
  expectation_.invalidate();
  const auto for_each_result = [&](size_t side, const auto& use) {
    run_direct(side);
    for (const auto& [spec, copies, original] : rotation_.tensors()) {
      if (spec.is_written())
        use(Input{copies.data(0), spec.dtype}, expectation_.tensor(spec.name).values, spec);
    }
  };
  for_each_result(kBaseline, [&](Input result, const Buffer& kept, const TensorSpec& spec) {
    device_->convert({kept.get(), DType::f64}, result, spec.count());
  });
  ErrorSummary worst;
  for_each_result(kKernel, [&](Input result, const Buffer& kept, const TensorSpec& spec) {
    const ErrorTally tally = device_->compare({result, {kept.get(), DType::f64}, nullptr, spec.count()});
    worst = worst_of(worst, summarise(tally, spec.count()));
  });
  return worst;
}

Details Bench::inspect() {
  if (!spec_.family->inspect) return {};
  Evaluation evaluation = begin_evaluation(*device_, spec_.dims);
  for (const auto& [spec, copies, original] : rotation_.tensors()) {
    evaluation.inputs[spec.name] = {copies.data(0), spec.dtype};
  }
  return spec_.family->inspect(evaluation);
}

std::vector<KernelTime> Bench::trace(size_t side) {
  return on_side(side, "tracing", [&] { return device_->trace(sides_[side].launches().front()); });
}

ErrorSummary Bench::profile() {
  return on_side(kKernel, "profiling", [&] {
    reset(kKernel);
    if (spec_.cache == Cache::cold) device_->empty_cache();
    device_->synchronize();
    device_->profile(sides_[kKernel].launches().front());
    return verify_side(kKernel, 1);
  });
}

Details Bench::counts() const {
  return {{"warmup", warmup_}, {"iters", iters_}, {"copies", rotation_.length()}};
}

}  // namespace kbench
