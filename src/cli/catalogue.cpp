#include "cli/catalogue.h"

#include <algorithm>

#include "devices/host/host_family.h"
#include "loaders/library.h"

namespace kbench {
namespace {

// With no card to ask, compiling still shows errors and declarations.
constexpr int kAssumedCapability = 90;

// An artifact's own kernels stay, so that their rows can say that they need a GPU.
void move_to_cpu(Families& families, const Families& built_in, const std::vector<Additions>& additions) {
  for (Family& family : families) {
    Family on_cpu = host_family(family);
    const auto added = std::ranges::find(additions, family.name, &Additions::kernel);
    if (added != additions.end() && contains(names_of(built_in), family.name)) {
      for (const std::string& name : added->impls) {
        if (family.implementation(name).runs_on_cpu) continue;
        on_cpu.implementations.push_back(family.implementation(name));
        on_cpu.implementations.back().default_baseline.clear();
      }
      on_cpu.default_impls = added->impls;
    }
    family = std::move(on_cpu);
  }
}

Exports open_artifact(const Artifact& artifact) { return open_library(artifact.copy, artifact.original); }

}  // namespace

Catalogue build_catalogue(const Platform& platform, const RunOptions& options, const DeviceInfo& device) {
  Names taken;
  for (const Family& family : platform.families) {
    for (const std::string& name : names_of(family.implementations)) add_unique(taken, name);
  }
  const int capability = device.is_gpu ? 10 * device.major + device.minor : kAssumedCapability;
  Catalogue catalogue{platform.families,
                      build_artifacts(options.artifacts, options.baselines, taken, capability),
                      options.selection.kernels};
  const std::vector<Additions> additions =
      load_artifacts(catalogue.artifacts, open_artifact, catalogue.kernels, catalogue.families);
  const auto selected = select_families(catalogue.families, options.selection.kernels);
  for (auto [kernel, impls] : additions) {
    if (std::ranges::find(selected, kernel, &Family::name) == selected.end()) {
      if (!options.impls.empty()) continue;  // one row of a wider run
      throw UsageError("an artifact is for ", kernel, ", which --kernel does not select");
    }
    if (options.selection.kernels.empty()) catalogue.kernels.push_back(kernel);
    std::erase_if(impls,
                  [&](const std::string& name) { return find_name(options.baselines, name).has_value(); });
    if (!impls.empty()) std::ranges::find(catalogue.families, kernel, &Family::name)->default_impls = impls;
  }
  if (options.on_cpu()) move_to_cpu(catalogue.families, platform.families, additions);
  return catalogue;
}

Json describe_catalogue(const Catalogue& catalogue) {
  return {{"artifacts", to_json(catalogue.artifacts)}, {"kernels", catalogue.kernels}};
}

Families load_catalogue(const Platform& platform, const Json& description, bool on_cpu) {
  Families families = platform.families;
  const auto additions = load_artifacts(artifacts_from_json(description.at("artifacts")), open_artifact,
                                        description.at("kernels").get<Names>(), families);
  if (on_cpu) move_to_cpu(families, platform.families, additions);
  return families;
}

}  // namespace kbench
