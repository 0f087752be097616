#include "runner/workers.h"

#include <algorithm>

#include "sweep/sanitizer.h"

namespace kbench {
namespace {

// Empty for all.
std::vector<int> parse_ordinals(const RunOptions& options) {
  if (options.on_cpu()) return {kCpu};
  std::vector<int> ordinals;
  if (lower(options.device) == "all") return ordinals;
  for (const std::string& text : split(options.device, ",")) {
    ordinals.push_back(parse_gpu_ordinal(text));
    if (std::ranges::count(ordinals, ordinals.back()) > 1)
      throw UsageError("--device names GPU ", text, " twice");
  }
  if (ordinals.empty()) throw UsageError("--device needs a value");
  return ordinals;
}

Json setup_for(int ordinal, const Settings& settings) {
  return {{"ordinal", ordinal}, {"settings", to_json(settings)}};
}

WorkerKind native_kind() { return {"native", spawn_native_worker}; }

bool uses_torch_compile(const Implementation& side, const Catalogue& catalogue) {
  if (side.artifact.empty()) return side.name.starts_with("torch_compile");
  const Json& spec = std::ranges::find(catalogue.artifacts, side.artifact, &Artifact::key)->python;
  return spec.is_object() && spec.value("compiles", false);
}

}  // namespace

Workers::Workers(const RunOptions& options) : options_(&options), first_kind_(native_kind()) {
  const auto is_python = [&](const std::string& path) {
    return parse_artifact_path(options.artifacts, path).is_python();
  };
  if (!options.problems.empty() || std::ranges::any_of(options.artifacts.paths, is_python)) python();
}

ForkServer& Workers::python() {
  if (!python_) python_.emplace(options_->python, options_->on_cpu());
  return *python_;
}

DeviceInfo Workers::open_devices(Sweep& sweep) {
  const auto start_on = [&](int ordinal) -> const Worker& {
    return sweep.add_worker(setup_for(ordinal, options_->settings), first_kind_);
  };
  const std::vector<int> ordinals = parse_ordinals(*options_);
  const Worker& first = start_on(ordinals.empty() ? 0 : ordinals.front());
  if (device_.name.empty()) device_ = first.device();
  for (int i = 1; i < (ordinals.empty() ? first.devices_present() : std::ssize(ordinals)); ++i) {
    const DeviceInfo& other = start_on(ordinals.empty() ? i : ordinals[i]).device();
    if (options_->artifacts.paths.empty() || (other.major == device_.major && other.minor == device_.minor))
      continue;
    throw UsageError("artifacts are compiled for one kind of GPU, and ", other.name, " differs from ",
                     device_.name);
  }
  return device_;
}

void Workers::add_first_device(Sweep& sweep, const Settings& settings) const {
  const std::vector<int> ordinals = parse_ordinals(*options_);
  sweep.add_device(setup_for(ordinals.empty() ? 0 : ordinals.front(), settings));
}

WorkerKind Workers::python_kind(bool compiles) {
  const auto start = [this, compiles](int channel_fd, const Tool* tool) {
    // A native worker can still race the other baselines, and say what is missing.
    if (!python().obstacle().empty()) return spawn_native_worker(channel_fd, tool);
    // A profiler or a sanitizer must see its process from the start.
    if (tool != nullptr || options_->settings.profile)
      return spawn_worker(python().worker_command(), channel_fd, tool, true);
    return python().fork(channel_fd, compiles);
  };
  return {compiles ? "Python with torch.compile" : "Python", start};
}

Assignment Workers::assign(const Case& spec, const Catalogue& catalogue) {
  const Family& family = find_family(catalogue.families, spec.kernel);
  const auto sides = sides_of(spec, catalogue);
  const bool is_problem = static_cast<bool>(family.draw_inputs);
  if (!is_problem && std::ranges::none_of(sides, &Implementation::is_python))
    return {native_kind(), {}, [&catalogue] { return describe_native_part(catalogue); }};

  Names artifacts;
  bool compiles = false;
  for (const Implementation* side : sides) {
    if (!side->artifact.empty()) add_unique(artifacts, side->artifact);
    compiles |= uses_torch_compile(*side, catalogue);
  }
  const auto describe = [this, &catalogue, kernel = family.name, artifacts] {
    Json part = describe_part(catalogue, kernel, artifacts);
    part["why_no_python"] = python().obstacle();
    return part;
  };
  Names key = artifacts;
  key.push_back(family.name);
  return {python_kind(compiles), key, describe};
}

void Workers::run(Sweep& sweep, const std::vector<Case>& cases, const Catalogue& catalogue,
                  const Sweep::Listener& listener) {
  std::map<std::pair<std::string, Names>, size_t> group_of_worker;
  std::vector<std::vector<Case>> groups;
  for (const Case& spec : cases) {
    if (auto row = broken_row(spec, catalogue)) {
      row->card = {device_.name, device_.uuid, host_name()};
      listener.finished(*row);
      continue;
    }
    const Assignment needed = assign(spec, catalogue);
    if (groups.empty()) first_kind_ = needed.kind;
    const auto [group, is_new] = group_of_worker.try_emplace({needed.kind.name, needed.key}, groups.size());
    if (is_new) groups.emplace_back();
    groups[group->second].push_back(spec);
  }
  std::vector<Case> ordered;
  for (std::vector<Case>& group : groups) std::ranges::move(group, std::back_inserter(ordered));
  sweep.run(ordered, [&](const Case& spec) { return assign(spec, catalogue); }, listener);
}

MakeTool tool_for(const Settings& settings) {
  return [tool = settings.sanitize] { return tool.empty() ? nullptr : std::make_unique<Sanitizer>(tool); };
}

std::optional<Row> broken_row(const Case& spec, const Catalogue& catalogue) {
  for (const Json& problem : catalogue.problems) {
    if (problem.contains("defect") && problem.at("name") == spec.kernel)
      return Row{spec, Status::crashed, problem.at("defect")};
  }
  for (const Implementation* side : sides_of(spec, catalogue)) {
    try {
      if (side->is_broken) side->needs(Call({}));
    } catch (const Unsupported& reason) {
      return Row{spec, Status::unsupported, reason.what()};
    } catch (const DeviceFault& defect) {
      return Row{spec, Status::crashed, defect.what()};
    }
  }
  return std::nullopt;
}

}  // namespace kbench
