#include "harness/side.h"

#include "harness/race.h"
#include "harness/rounds.h"

namespace kbench {
namespace {

GuardedBuffer::Layout layout_of(size_t bytes, int64_t copies, const Settings& settings) {
  return {bytes, static_cast<size_t>(settings.guard_bytes), copies};
}

}  // namespace

Side::Side(const Stage& stage, const Implementation& implementation, std::string label,
           const MemoryNeeds& needs, const std::optional<Plan>& plan)
    : stage_(stage),
      implementation_(&implementation),
      label_(std::move(label)),
      workspace_(stage.device, "its workspace", layout_of(needs.workspace, 1, stage.settings)),
      prepared_(stage.device, "its prepared memory",
                layout_of(needs.prepared, stage.rotation.length(), stage.settings)) {
  if (stage.settings.sanitize != "initcheck") {
    workspace_.fill(1, kNanPoison, kWrittenGuard);
    prepared_.fill(stage.rotation.length(), kNanPoison, kWrittenGuard);
  }
  stage.device.synchronize();
  doing("preparing", [&] {
    plan_ = plan ? *plan : choose();
    launches_ = bind_copies(plan_.bind, stage.rotation.length());
    stage.device.synchronize();
  });
}

size_t Side::bytes_needed(const MemoryNeeds& needs, int64_t copies, const Settings& settings) {
  return layout_of(needs.workspace, 1, settings).total_bytes() +
         layout_of(needs.prepared, copies, settings).total_bytes();
}

void Side::reset(int64_t count, uint8_t poison) {
  stage_.rotation.reset(count, poison);
  if (stage_.settings.sanitize != "initcheck") workspace_.fill(1, poison, kWrittenGuard);
  if (plan_.returned) plan_.returned->poison(poison);
  stage_.device.poison_shared_memory(poison);
  stage_.device.synchronize();
}

bool Side::zero_workspace() {
  stage_.device.fill(workspace_.data(0), 0, workspace_.bytes());
  stage_.device.synchronize();
  return workspace_.bytes() > 0;
}

bool Side::is_workspace_untouched(uint8_t poison) const {
  return stage_.device.holds_only(workspace_.data(0), poison, workspace_.bytes());
}

void Side::check_guards() const {
  workspace_.check_guards(1);
  prepared_.check_guards(stage_.rotation.length());
}

void Side::warm_up_copies() {
  for (const Launch& launch : launches_) launch();
  stage_.device.synchronize();
}

void Side::call_once(const std::function<void(const Launch&)>& through) {
  expect_results(ReturnedResults::kNoCalls);
  through(launches_.front());
  stage_.device.synchronize();
  if (plan_.returned) plan_.returned->collect();
}

Side::Recording Side::record(const RegionShape& shape) {
  expect_results(ReturnedResults::kNoCalls);
  Recording recording{shape, std::min(shape.calls, stage_.rotation.length()),
                      stage_.device.record(shape, launches_)};
  if (plan_.returned) recording.mark = plan_.returned->mark();
  return recording;
}

void Side::replay(const Recording& recording, int64_t times) {
  expect_results(recording.mark);
  for (int64_t i = 0; i < times; ++i) recording.region->run();
  if (plan_.returned) plan_.returned->collect();
}

double Side::time(const Recording& recording, Cache cache) {
  plan_.enter();
  stage_.rotation.restore_state(recording.copies);
  if (cache == Cache::cold) stage_.device.empty_cache();
  return recording.region->run();
}

void Side::expect_results(ReturnedResults::Mark mark) const {
  if (plan_.returned) plan_.returned->expect(mark);
}

Arguments Side::arguments() const {
  Arguments arguments = arguments_on(stage_.device.info(), stage_.dims, stage_.device.stream());
  arguments.precision = implementation_->precision;
  arguments.require_fused = stage_.settings.require_fused;
  return arguments;
}

Plan Side::choose() {
  const bool choice_matters = !stage_.settings.check_only || stage_.settings.profile;
  Arguments row = arguments();
  row.tensors = stage_.rotation.tensors_of(0);
  for (Tensor& tensor : row.tensors) tensor.data = nullptr;
  row.fastest = [&](const std::vector<Bind>& candidates) -> size_t {
    if (!choice_matters) return 0;
    std::vector<Trial> trials(candidates.size());
    return race(candidates.size(),
                [&](size_t index) { return time_candidate(candidates[index], trials[index]); });
  };
  return implementation_->plan(Call(row));
}

Launch Side::bind_one(const Bind& bind, std::vector<Tensor> tensors, void* workspace, int64_t copy) const {
  Arguments one = arguments();
  one.tensors = std::move(tensors);
  if (workspace_.bytes() > 0) one.workspace = workspace;
  if (prepared_.bytes() > 0) one.prepared = prepared_.data(copy);
  return bind(Call(std::move(one)));
}

std::vector<Launch> Side::bind_copies(const Bind& bind, int64_t count) const {
  std::vector<Launch> launches;
  for (int64_t copy = 0; copy < count; ++copy)
    launches.push_back(bind_one(bind, stage_.rotation.tensors_of(copy), workspace_.data(0), copy));
  return launches;
}

Launch Side::bind_to(std::vector<Tensor> tensors, void* workspace) const {
  return bind_one(plan_.bind, std::move(tensors), workspace, 0);
}

void Side::zero_outputs_in_every_call() {
  for (int64_t copy = 0; copy < std::ssize(launches_); ++copy) {
    launches_[copy] = [launch = launches_[copy], copy, &device = stage_.device, &rotation = stage_.rotation] {
      for (const auto& [spec, buffer] : rotation.tensors()) {
        if (spec.role == Role::output) device.fill(buffer.data(copy), 0, buffer.bytes());
      }
      launch();
    };
  }
}

// A candidate is recorded once, but bound before every timing, since binding prepares its memory.
double Side::time_candidate(const Bind& candidate, Trial& trial) const {
  constexpr int64_t kMaxCalls = 32;
  constexpr double kRegionUs = 1000;
  Device& device = stage_.device;
  std::vector<Launch> launches = bind_copies(candidate, std::min(stage_.rotation.length(), kMaxCalls));
  if (trial.region != nullptr) {
    if (stage_.cache == Cache::cold) device.empty_cache();
    return trial.region->run();
  }
  launches.front()();
  const int64_t calls = calls_to_fill(kRegionUs, estimate_call_us(device, launches.front()), kMaxCalls);
  const bool capturable = !stage_.avoids_capture && device.try_capture(launches.front()) == Capture::recorded;
  trial.region = device.record({capturable ? Timer::graph : Timer::wall, calls, capturable}, launches);
  trial.launches = std::move(launches);
  return typical_us(device, *trial.region, stage_.cache, 3);
}

}  // namespace kbench
