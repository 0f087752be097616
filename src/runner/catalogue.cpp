#include "runner/catalogue.h"

#include <algorithm>

#include "devices/host/host_family.h"
#include "loaders/library.h"
#include "python/artifacts.h"
#include "python/implementations.h"
#include "python/problems.h"

namespace kbench {
namespace {

// With no GPU to ask, compiling still shows errors and declarations.
constexpr int kAssumedCapability = 90;

// The problems, or else the built-in families.
Families starting_families(const Platform& platform, const Json& problems, const PythonHost& python,
                           bool in_worker) {
  Families families = problems.empty() ? platform.families : Families{};
  for (Family& family : families) add_framework_implementations(python, family);
  for (const Json& problem : problems) families.push_back(problem_family(python, problem, in_worker));
  return families;
}

std::vector<Additions> add_artifacts(std::vector<Artifact>& artifacts, const Names& kernels,
                                     const Json& problems, const PythonHost& python, Families& families) {
  const auto open = [&](const Artifact& artifact) {
    return artifact.python.is_null() ? open_library(artifact.copy, artifact.original)
                                     : open_python_artifact(python, artifact);
  };
  const bool has_one_problem = kernels.empty() && problems.size() == 1;
  return load_artifacts(artifacts, open, has_one_problem ? Names{families.front().name} : kernels, families);
}

// A CUDA artifact for a built-in family stays, so that its rows can say that it needs a GPU.
void move_to_cpu(Families& families, const std::vector<Additions>& additions) {
  for (Family& family : families) {
    if (family.draw_inputs) continue;  // a problem runs there as it is
    Family on_cpu = host_family(family);
    const auto added = std::ranges::find(additions, family.name, &Additions::kernel);
    Names impls;
    for (const std::string& name : added == additions.end() ? Names{} : added->impls) {
      Implementation own = family.implementation(name);
      if (!own.runs_on_cpu && added->is_new_family) continue;
      own.default_baseline.clear();
      if (!own.runs_on_cpu) on_cpu.implementations.push_back(own);
      impls.push_back(name);
    }
    if (!impls.empty()) on_cpu.default_impls = impls;
    family = std::move(on_cpu);
  }
}

}  // namespace

Catalogue build_catalogue(const Platform& platform, const RunOptions& options, const DeviceInfo& device) {
  static const PythonHost no_python("the parent of a sweep runs no row");
  Catalogue catalogue{
      .families = {}, .artifacts = {}, .problems = Json::array(), .kernels = options.selection.kernels};
  if (!options.problems.empty())
    catalogue.problems = find_problems(options.python, options.problems, catalogue.notes);
  catalogue.families = starting_families(platform, catalogue.problems, no_python, false);

  Names taken;
  for (const Family& family : catalogue.families) {
    for (const std::string& name : names_of(family.implementations)) add_unique(taken, name);
  }
  const int capability = device.is_gpu ? 10 * device.major + device.minor : kAssumedCapability;
  catalogue.artifacts =
      build_artifacts(options.artifacts, {options.impls, options.baselines, taken}, capability);
  survey_python_artifacts(options.python, options.artifacts, catalogue.problems, catalogue.kernels,
                          catalogue.artifacts);
  catalogue.artifacts = with_python_variants(catalogue.artifacts, options.artifacts, options.baselines);
  const std::vector<Additions> additions = add_artifacts(catalogue.artifacts, catalogue.kernels,
                                                         catalogue.problems, no_python, catalogue.families);

  const auto selected = select_families(catalogue.families, options.selection.kernels);
  for (auto [kernel, impls, is_new_family] : additions) {
    if (std::ranges::find(selected, kernel, &Family::name) == selected.end()) {
      if (!options.impls.empty()) continue;  // one row of a wider run
      throw UsageError("an artifact is for ", kernel, ", which --kernel does not select");
    }
    if (options.selection.kernels.empty()) catalogue.kernels.push_back(kernel);
    std::erase_if(impls,
                  [&](const std::string& name) { return find_name(options.baselines, name).has_value(); });
    if (!impls.empty()) std::ranges::find(catalogue.families, kernel, &Family::name)->default_impls = impls;
  }
  if (options.on_cpu()) move_to_cpu(catalogue.families, additions);
  return catalogue;
}

void require_usable_artifacts(const Catalogue& catalogue) {
  const auto& artifacts = catalogue.artifacts;
  const auto is_usable = [](const Artifact& one) { return one.defect.empty(); };
  if (artifacts.empty() || std::ranges::any_of(artifacts, is_usable)) return;
  const bool is_batch = artifacts.front().source != artifacts.back().source;
  const auto has_rows = [](const Artifact& one) { return !one.kernel.empty(); };
  if (is_batch && std::ranges::any_of(artifacts, has_rows)) return;
  Names defects;
  for (const Artifact& artifact : artifacts) add_unique(defects, artifact.defect);
  throw UsageError(join(defects, "\n"));
}

Names defects_without_rows(const Catalogue& catalogue) {
  Names defects;
  for (const Artifact& artifact : catalogue.artifacts) {
    if (artifact.kernel.empty()) add_unique(defects, artifact.defect);
  }
  return defects;
}

Names files_of(const Catalogue& catalogue) {
  Names files;
  for (const Artifact& artifact : catalogue.artifacts)
    files.insert(files.end(), artifact.files.begin(), artifact.files.end());
  for (const Json& problem : catalogue.problems) {
    files.push_back(problem.at("path"));
    if (problem.contains("workloads_path")) files.push_back(problem.at("workloads_path"));
  }
  return files;
}

std::vector<const Implementation*> sides_of(const Case& spec, const Catalogue& catalogue) {
  const Family& family = find_family(catalogue.families, spec.kernel);
  std::vector<const Implementation*> sides{&family.implementation(spec.impl)};
  const auto named = std::ranges::find(family.implementations, spec.baseline, &Implementation::name);
  if (named != family.implementations.end()) return {sides.front(), &*named};
  for (const Implementation& other : family.implementations) {
    if (!other.is_broken) sides.push_back(&other);
  }
  return sides;
}

Json describe_native_part(const Catalogue& catalogue) {
  Json part{{"artifacts", Json::array()}, {"problems", Json::array()}, {"kernels", catalogue.kernels}};
  for (const Artifact& artifact : catalogue.artifacts) {
    if (artifact.defect.empty() && artifact.python.is_null()) part["artifacts"].push_back(to_json(artifact));
  }
  return part;
}

Json describe_part(const Catalogue& catalogue, const std::string& kernel, const Names& artifacts) {
  Json part{{"artifacts", Json::array()}, {"problems", Json::array()}, {"kernels", Names{kernel}}};
  for (const Artifact& artifact : catalogue.artifacts) {
    const bool is_needed = artifact.declares_family || contains(artifacts, artifact.key());
    if (is_needed && artifact.kernel == kernel && artifact.defect.empty())
      part["artifacts"].push_back(to_json(artifact));
  }
  for (const Json& problem : catalogue.problems) {
    if (problem.at("name") == kernel) part["problems"].push_back(problem);
  }
  return part;
}

Families load_catalogue(const Platform& platform, const Json& description, bool on_cpu,
                        const PythonHost& python) {
  const Json& problems = description.at("problems");
  Families families = starting_families(platform, problems, python, true);
  std::vector<Artifact> artifacts;
  for (const Json& artifact : description.at("artifacts")) artifacts.push_back(artifact_from_json(artifact));
  const auto additions =
      add_artifacts(artifacts, description.at("kernels").get<Names>(), problems, python, families);
  for (const Artifact& artifact : artifacts) {
    if (!artifact.defect.empty()) throw UsageError(artifact.defect);
  }
  if (on_cpu) move_to_cpu(families, additions);
  return families;
}

}  // namespace kbench
