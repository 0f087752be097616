#include "runner/live_run.h"

#include <fstream>

#include "base/process.h"
#include "harness/run_case.h"
#include "python/implementations.h"
#include "python/problems.h"
#include "runner/cases.h"
#include "runner/run_record.h"

namespace kbench {
namespace {

// "check_only" for --check-only, and "iters" and "iterations" for the flag that has both names.
Names keywords_of(const Setting& setting) {
  Names keywords;
  for (const std::string& flag : split(setting.flags, ","))
    keywords.push_back(replace_all(flag.substr(2), "-", "_"));
  return keywords;
}

// The others need a worker under a tool, or tensors from files.
bool applies_live(const Setting& setting) {
  return !contains({"sanitize", "inputs", "map", "require_fused"}, setting.key);
}

void apply_keyword(const std::string& keyword, const Json& value, RunOptions& options) {
  const auto text = [](const Json& one) { return one.is_string() ? one.get<std::string>() : dump_json(one); };
  if (keyword == "timer" || keyword == "cache") {
    Names& names = keyword == "timer" ? options.timers : options.caches;
    for (const Json& one : value) std::ranges::move(split(text(one), ","), std::back_inserter(names));
    return;
  }
  if (keyword == "backward") {
    if (!value.is_boolean()) throw UsageError("backward must be True or False");
    if (value == true) options.passes = enum_names<Pass>();
    return;
  }
  for (const Setting& setting : setting_table()) {
    if (!applies_live(setting) || !contains(keywords_of(setting), keyword)) continue;
    const bool is_switch = *setting.value_name == '\0';
    if (is_switch && !value.is_boolean()) throw UsageError(keyword, " must be True or False");
    if (!is_switch || value == true) setting.parse({text(value)}, options.settings);
    return;
  }
  throw UsageError(unknown_name("keyword", keyword, live_keywords()));
}

Family live_family(const Json& request, const PythonHost& python) {
  Family family = problem_family(python, request.at("problem"), true);
  if (!request.at("problem").at("is_checked")) family.oracle = {};
  for (const Json& spec : request.at("functions")) {
    Implementation& added = family.implementations.emplace_back(python_implementation(python, spec));
    added.name = spec.at("name");
    if (added.name == request.at("baseline").get<std::string>() &&
        !contains(request.at("impls").get<Names>(), added.name))
      added.kind = ImplementationKind::framework;
  }
  return family;
}

std::vector<Case> live_cases(const Json& request, const RunOptions& options) {
  std::vector<Case> cases;
  for (const Json& impl : request.at("impls")) {
    for (const Timer timer : timers_of(options)) {
      for (const Cache cache : caches_of(options)) {
        Case spec{request.at("problem").at("name"),
                  request.at("shape"),
                  fields_from_json(request.at("dims")),
                  impl,
                  request.at("baseline"),
                  timer,
                  cache,
                  request.at("repro")};
        spec.timer_is_default = options.timers.empty();
        spec.shares_process = !request.at("is_isolated");
        for (const Pass pass : passes_of(options)) cases.push_back(spec.in_pass(pass));
      }
    }
  }
  return cases;
}

}  // namespace

Names live_keywords() {
  Names keywords{"timer", "cache", "backward"};
  for (const Setting& setting : setting_table()) {
    if (applies_live(setting)) std::ranges::move(keywords_of(setting), std::back_inserter(keywords));
  }
  return keywords;
}

Result run_live(const Json& request, const PythonHost& python, const Platform& platform) {
  const int ordinal = request.at("ordinal");
  RunOptions options;
  if (ordinal == kCpu) options.device = "cpu";
  for (const auto& [keyword, value] : request.at("keywords").items()) apply_keyword(keyword, value, options);
  const Settings settings = with_implications(options.settings);
  if (settings.breakdown && !request.at("is_isolated"))
    throw UsageError("breakdown needs isolate=True, since a trace slows every later launch of its process");
  const std::vector<Case> cases = live_cases(request, options);

  const std::unique_ptr<Device> device = open_device(platform, ordinal);
  python.start_session(device->stream(), to_json(settings));
  const Family family = live_family(request, python);
  Result result{device->info(), describe_environment(request.at("command").get<Names>()), settings, true, {}};
  // So that the caller of an isolated run can say what it was doing when it died.
  const Announce announce = [&](const std::string& activity) {
    if (request.contains("activity_file"))
      std::ofstream(request.at("activity_file").get<std::string>()) << activity;
  };
  for (const Case& spec : cases) {
    Row& row = result.rows.emplace_back(run_case(*device, family, spec, settings, announce));
    row.card = {device->info().name, device->info().uuid, host_name()};
    try {
      python.request("end_row");
    } catch (const DeviceFault&) {
      if (!row.failed()) throw;  // a row that lost the CUDA context has said so itself
    }
  }
  return result;
}

}  // namespace kbench
