#include "runner/cases.h"

#include <algorithm>

#include "inputs/supplied_inputs.h"
#include "runner/repro.h"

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

// The name itself, or else all that it matches as a glob.
Names matching(const Names& known, const std::string& pattern) {
  if (const auto index = find_name(known, pattern)) return {known[*index]};
  Names found;
  std::ranges::copy_if(known, std::back_inserter(found),
                       [&](const std::string& name) { return matches_glob(pattern, name); });
  return found;
}

// Those of `wanted` that the family has.
Names present_in(const Family& family, const Names& wanted, bool as_baseline) {
  Names present;
  for (const std::string& pattern : wanted) {
    const Names found = matching(names_of(family.implementations), pattern);
    for (const std::string& name : found) add_unique(present, name);
    if (found.empty() && as_baseline && lower(pattern) == kBestBaseline) add_unique(present, kBestBaseline);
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
      if (!matching(known, name).empty() || (names == &options.baselines && lower(name) == kBestBaseline))
        continue;
      throw UsageError(unknown_name("implementation", name, known),
                       options.on_cpu() ? "; the others need a GPU" : "");
    }
  }
}

// Empty if it can run.
std::string obstacle_to(const Implementation& implementation, const Dims& dims, const DeviceInfo& device) {
  try {
    implementation.needs(Call(arguments_on(device, dims)));
    return {};
  } catch (const Unsupported& reason) {
    return reason.what();
  }
}

bool can_run(const Implementation& implementation, const Dims& dims, const DeviceInfo& device) {
  return obstacle_to(implementation, dims, device).empty();
}

// Where the built-in tuned kernels need another kind of GPU, the family's other CUDA implementations stand
// in.
Names default_impls_on(const DeviceInfo& device, const Family& family, const Dims& dims,
                       const RunOptions& options) {
  if (!device.is_gpu || !options.artifacts.paths.empty() || !options.problems.empty())
    return family.default_impls;
  DeviceInfo hopper = device;
  hopper.major = 9;
  hopper.minor = 0;
  const auto lacks_card = [&](const std::string& name) {
    return !can_run(family.implementation(name), dims, device) &&
           can_run(family.implementation(name), dims, hopper);
  };
  if (std::ranges::none_of(family.default_impls, lacks_card)) return family.default_impls;
  Names others;
  for (const Implementation& other : family.implementations) {
    if (other.kind != ImplementationKind::framework && can_run(other, dims, device))
      others.push_back(other.name);
  }
  return others.empty() ? family.default_impls : others;
}

// The family's own, or its plain code where that is a library that is missing or refuses the shape.
std::string family_baseline(const Family& family, const Dims& dims, const DeviceInfo& device) {
  const auto plain =
      std::ranges::find(family.implementations, ImplementationKind::plain, &Implementation::kind);
  const Implementation& usual = family.implementation(family.default_baseline);
  const bool stands_in = usual.kind == ImplementationKind::library && plain != family.implementations.end() &&
                         plain->artifact.empty() && !can_run(usual, dims, device) &&
                         can_run(*plain, dims, device);
  return stands_in ? plain->name : usual.name;
}

// Plain code flatters any kernel, so a user's runs against the built-in tuned one where there is no library.
std::string default_baseline_of(const Implementation& impl, const Family& family, const Dims& dims,
                                const DeviceInfo& device) {
  std::string usual =
      impl.default_baseline.empty() ? family_baseline(family, dims, device) : impl.default_baseline;
  const auto named = std::ranges::find(family.implementations, usual, &Implementation::name);
  const bool is_plain = named != family.implementations.end() && named->kind == ImplementationKind::plain;
  if (impl.artifact.empty() || impl.names_own_baseline || !is_plain || !device.is_gpu) return usual;
  for (const Implementation& other : family.implementations) {
    if (other.kind == ImplementationKind::tuned && other.artifact.empty() &&
        other.precision == impl.precision && can_run(other, dims, device))
      return other.name;
  }
  return usual;
}

std::vector<std::pair<std::string, std::string>> pairings(const Family& family, const Dims& dims,
                                                          const DeviceInfo& device,
                                                          const RunOptions& options) {
  const Names default_impls = default_impls_on(device, family, dims, options);
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& impl :
       options.impls.empty() ? default_impls : present_in(family, options.impls, false)) {
    const Names fallback{default_baseline_of(family.implementation(impl), family, dims, device)};
    for (const std::string& baseline :
         options.baselines.empty() ? fallback : present_in(family, options.baselines, true)) {
      // A glob stands for the baselines that are a fair match.
      const bool is_by_glob = !options.baselines.empty() && !find_name(options.baselines, baseline);
      if (is_by_glob && family.implementation(baseline).precision != family.implementation(impl).precision)
        continue;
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
    const Family& family = find_family(families, shape.kernel);
    if (!family.describe) return;
    const Problem problem = family.describe(shape.dims, "");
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

void add_passes(const Case& forward, const Shape& shape, const Catalogue& catalogue,
                const RunOptions& options, std::vector<Case>& cases) {
  for (const Pass pass : passes_of(options)) {
    if (pass != Pass::forward && !forward.from_problem) continue;
    Case& spec = cases.emplace_back(forward.in_pass(pass));
    spec.repro = repro_command(spec, shape, catalogue, options);
  }
}

}  // namespace

std::vector<Timer> timers_of(const RunOptions& options) {
  auto timers = parse_enums(options.timers, options.on_cpu() ? Timer::wall : Timer::graph);
  if (options.on_cpu() && timers != std::vector{Timer::wall})
    throw UsageError("--device cpu has only --timer wall");
  return timers;
}

std::vector<Cache> caches_of(const RunOptions& options) { return parse_enums(options.caches, Cache::cold); }

std::vector<Pass> passes_of(const RunOptions& options) { return parse_enums(options.passes, Pass::forward); }

std::vector<Case> plan_cases(const Catalogue& catalogue, const RunOptions& options,
                             const DeviceInfo& device) {
  const Families& families = catalogue.families;
  Selection selection = options.selection;
  selection.kernels = catalogue.kernels;
  const auto timers = timers_of(options);
  const auto caches = caches_of(options);
  const std::vector<Shape> shapes = select_shapes(families, selection);
  require_known(families, shapes, options);
  require_fitting_inputs(families, shapes, options.settings);

  std::vector<Case> cases;
  for (const Shape& shape : shapes) {
    const Family& family = find_family(families, shape.kernel);
    for (const auto& [impl, baseline] : pairings(family, shape.dims, device, options)) {
      for (const Timer timer : timers) {
        for (const Cache cache : caches) {
          Case spec{shape.kernel, shape.name, shape.dims, impl, baseline, timer, cache};
          spec.default_dims = family.at_default(shape.dims);
          spec.timer_is_default = options.timers.empty();
          spec.from_problem = !options.problems.empty() && family.draw_inputs;
          spec.calls = shape.calls;
          spec.share = shape.share;
          add_passes(spec, shape, catalogue, options, cases);
        }
      }
      if (cases.size() > kMaxCases) throw UsageError("the run is over the limit of ", kMaxCases, " rows");
    }
  }
  if (cases.empty()) throw UsageError("no selected kernel has both that --impl and that --baseline");
  return cases;
}

Names substitution_notes(const Catalogue& catalogue, const std::vector<Case>& cases,
                         const RunOptions& options, const DeviceInfo& device) {
  Names notes;
  for (const Case& spec : cases) {
    const Family& family = find_family(catalogue.families, spec.kernel);
    if (!options.baselines.empty() || family_baseline(family, spec.dims, device) == family.default_baseline)
      continue;
    add_unique(notes,
               concat(family.name, ": the baseline is ", spec.baseline, " where ", family.default_baseline,
                      " cannot run (",
                      obstacle_to(family.implementation(family.default_baseline), spec.dims, device), ')'));
  }
  for (const Family& family : catalogue.families) {
    Names stand_ins;
    for (const Case& spec : cases) {
      if (options.impls.empty() && spec.kernel == family.name && !contains(family.default_impls, spec.impl))
        add_unique(stand_ins, spec.impl);
    }
    if (stand_ins.empty()) continue;
    notes.push_back(concat(family.name, ": ", join(family.default_impls, " and "),
                           " cannot run on this GPU, so this measures ", join(stand_ins, ", ")));
  }
  return notes;
}

}  // namespace kbench
