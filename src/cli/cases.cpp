#include "cli/cases.h"

#include <algorithm>

#include "tensors/supplied_inputs.h"

namespace kbench {
namespace {

template <class Enum>
std::vector<Enum> parse_enums(const Names& names, Enum fallback) {
  std::vector<Enum> values;
  for (const std::string& name : names) {
    const Enum value = parse_enum<Enum>(name);
    if (std::ranges::find(values, value) == values.end()) values.push_back(value);
  }
  return values.empty() ? std::vector{fallback} : values;
}

// Those of `wanted` that the family has.
Names present_in(const Family& family, const Names& wanted) {
  const Names known = names_of(family.implementations);
  Names present;
  for (const std::string& name : wanted) {
    if (const auto index = find_name(known, name)) add_unique(present, known[*index]);
  }
  return present;
}

// A name need not be in every selected family, but it must be in one.
void require_known(const Families& families, const std::vector<Shape>& shapes, const RunOptions& options) {
  Names known;
  for (const Family& family : families) {
    if (std::ranges::find(shapes, family.name, &Shape::kernel) == shapes.end()) continue;
    for (const std::string& name : names_of(family.implementations)) add_unique(known, name);
  }
  for (const Names* names : {&options.impls, &options.baselines}) {
    for (const std::string& name : *names) {
      if (find_name(known, name)) continue;
      throw UsageError(unknown_name("implementation", name, known),
                       options.on_cpu() ? "; the others need a GPU" : "");
    }
  }
}

std::vector<std::pair<std::string, std::string>> pairings(const Family& family, const RunOptions& options) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& impl :
       options.impls.empty() ? family.default_impls : present_in(family, options.impls)) {
    const std::string& own = family.implementation(impl).default_baseline;
    const Names fallback{own.empty() ? family.default_baseline : own};
    for (const std::string& baseline :
         options.baselines.empty() ? fallback : present_in(family, options.baselines)) {
      pairs.emplace_back(impl, baseline);
    }
  }
  return pairs;
}

void require_fitting_inputs(const Families& families, const std::vector<Shape>& shapes,
                            const Settings& settings) {
  const SuppliedInputs supplied(settings.input_files, settings.input_mappings);
  if (settings.input_files.empty()) return;
  Names input_names;
  Names unsupplied;
  for (const Shape& shape : shapes) {
    const Problem problem = find_family(families, shape.kernel).describe(shape.dims, "");
    for (const TensorSpec& tensor : problem.tensors) {
      if (tensor.is_read()) add_unique(input_names, tensor.name);
    }
    const std::string which = concat(shape.kernel, ' ', shape.name);
    if (with_context("--inputs for " + which, [&] { return supplied.supplied_for(problem); }).empty())
      unsupplied.push_back(which);
  }
  supplied.require_mapped_from(input_names);
  if (unsupplied.empty()) return;
  throw UsageError("--inputs has no tensor for ", unsupplied.front(), ": name one ", join(input_names, ", "),
                   ", or use --map");
}

std::string repro_command(const Case& spec, const Shape& shape, const RunOptions& options) {
  Names words{"kbench", "--kernel", spec.kernel};
  const auto add = [&](const Names& more) { words.insert(words.end(), more.begin(), more.end()); };
  add(shape.selector);
  add(options.artifacts.flags());
  add({"--impl", spec.impl, "--baseline", spec.baseline, "--timer", name_of(spec.timer), "--cache",
       name_of(spec.cache)});
  const Settings& settings = options.settings;
  if (settings.warmup) add({"--warmup", concat(*settings.warmup)});
  if (settings.iters) add({"--iters", concat(*settings.iters)});
  if (settings.rounds) add({"--rounds", concat(*settings.rounds)});
  for (const std::string& path : settings.input_files) add({"--inputs", path});
  for (const std::string& mapping : settings.input_mappings) add({"--map", mapping});
  if (settings.seed != 0) add({"--seed", concat(settings.seed)});
  if (settings.check_only) add({settings.profile ? "--profile" : "--check-only"});
  if (settings.breakdown) add({"--breakdown"});
  if (settings.require_fused) add({"--require-fused"});
  if (settings.guard_bytes == 0) add({"--no-guards"});
  if (options.on_cpu()) add({"--device", "cpu"});
  return shell_command(words);
}

}  // namespace

std::vector<Case> plan_cases(const Catalogue& catalogue, const RunOptions& options) {
  const Families& families = catalogue.families;
  Selection selection = options.selection;
  selection.kernels = catalogue.kernels;
  const auto timers = parse_enums(options.timers, options.on_cpu() ? Timer::wall : Timer::graph);
  const auto caches = parse_enums(options.caches, Cache::cold);
  if (options.on_cpu() && timers != std::vector{Timer::wall})
    throw UsageError("--device cpu has only --timer wall");
  const std::vector<Shape> shapes = select_shapes(families, selection);
  require_known(families, shapes, options);
  require_fitting_inputs(families, shapes, options.settings);

  std::vector<Case> cases;
  for (const Shape& shape : shapes) {
    for (const auto& [impl, baseline] : pairings(find_family(families, shape.kernel), options)) {
      for (const Timer timer : timers) {
        for (const Cache cache : caches) {
          Case spec{shape.kernel, shape.name, shape.dims, impl, baseline, timer, cache};
          spec.repro = repro_command(spec, shape, options);
          cases.push_back(std::move(spec));
        }
      }
      if (cases.size() > kMostCases) throw UsageError("the run is over the limit of ", kMostCases, " rows");
    }
  }
  if (cases.empty()) throw UsageError("no selected kernel has both that --impl and that --baseline");
  return cases;
}

}  // namespace kbench
