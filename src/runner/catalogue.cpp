#include "runner/catalogue.h"

#include <algorithm>

#include "devices/host/host_family.h"
#include "loaders/library.h"
#include "python/artifacts.h"
#include "python/implementations.h"
#include "python/problems.h"

namespace kbench {
namespace {

// With no card to ask, compiling still shows errors and declarations.
constexpr int kAssumedCapability = 90;

// The problems, or else the built-in families.
Families starting_families(const Platform& platform, const Json& problems, Interpreter& python,
                           bool in_worker) {
  Families families = problems.empty() ? platform.families : Families{};
  for (Family& family : families) add_framework_implementations(python, family);
  for (const Json& problem : problems) families.push_back(problem_family(python, problem, in_worker));
  return families;
}

std::vector<Additions> add_artifacts(const std::vector<Artifact>& artifacts, const Names& kernels,
                                     const Json& problems, Interpreter& python, Families& families) {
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
  static Interpreter never_loaded("", nullptr, {});
  Catalogue catalogue{
      .families = {}, .artifacts = {}, .problems = Json::array(), .kernels = options.selection.kernels};
  if (!options.problems.empty()) catalogue.problems = find_problems(options.python, options.problems);
  catalogue.families = starting_families(platform, catalogue.problems, never_loaded, false);

  Names taken;
  for (const Family& family : catalogue.families) {
    for (const std::string& name : names_of(family.implementations)) add_unique(taken, name);
  }
  const int capability = device.is_gpu ? 10 * device.major + device.minor : kAssumedCapability;
  catalogue.artifacts = build_artifacts(options.artifacts, options.baselines, taken, capability);
  survey_python_artifacts(options.python, options.artifacts, catalogue.problems, catalogue.kernels,
                          catalogue.artifacts);
  const std::vector<Additions> additions = add_artifacts(
      catalogue.artifacts, catalogue.kernels, catalogue.problems, never_loaded, catalogue.families);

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

Json describe_catalogue(const Catalogue& catalogue) {
  return {{"artifacts", to_json(catalogue.artifacts)},
          {"problems", catalogue.problems},
          {"kernels", catalogue.kernels}};
}

Families load_catalogue(const Platform& platform, const Json& description, bool on_cpu, Interpreter& python) {
  const Json& problems = description.at("problems");
  Families families = starting_families(platform, problems, python, true);
  const auto additions = add_artifacts(artifacts_from_json(description.at("artifacts")),
                                       description.at("kernels").get<Names>(), problems, python, families);
  if (on_cpu) move_to_cpu(families, additions);
  return families;
}

}  // namespace kbench
