#include "loaders/loader.h"

#include <algorithm>

#include "base/files.h"

namespace kbench {
namespace {

// An implementation takes the family's first precision unless it declares another, and a baseline to match.
void settle_precision(const Family& family, Implementation& added) {
  Names known;
  for (const Implementation& other : family.implementations) {
    if (!other.precision.empty()) add_unique(known, other.precision);
  }
  if (known.empty()) return;
  if (added.precision.empty()) added.precision = known.front();
  if (!contains(known, added.precision)) throw UsageError(unknown_name("precision", added.precision, known));
  for (const Implementation& other : family.implementations) {
    if (added.default_baseline.empty() && other.precision == added.precision)
      added.default_baseline = other.default_baseline;
  }
}

Implementation from_artifact(Implementation implementation, const std::string& base,
                             const Artifact& artifact) {
  implementation.name = base + artifact.variant;
  implementation.artifact = artifact.key();
  implementation.names_own_baseline = !implementation.default_baseline.empty();
  if (implementation.summary.empty()) implementation.summary = "from an artifact";
  const Details details = artifact.variant.empty() ? artifact.details : artifact.details.with("sweep", base);
  implementation.plan = [plan = implementation.plan, details](const Call& row) {
    Plan chosen = plan(row);
    chosen.details.merge(details);
    return chosen;
  };
  return implementation;
}

// The family that a file which cannot be built seems to be for, by the line that would have named it.
std::string family_named_in(const Path& file, const Families& families) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return {};
  std::string text = lower(read_file(file, kMaxArtifactBytes));
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t'; });
  std::ranges::replace(text, '\'', '"');
  for (const Family& family : families) {
    if (text.find(concat("kernel=\"", lower(family.name), '"')) != std::string::npos) return family.name;
  }
  return {};
}

class Loader {
 public:
  Loader(const Names& kernels, Families& families) : kernels_(&kernels), families_(&families) {}

  void add_family(Artifact& artifact, const DeclaredFamily& declared) {
    const std::string& name = declared.family.name;
    const bool is_new = owners_.try_emplace(lower(name), artifact.source).second;
    if (owners_[lower(name)] != artifact.source)
      throw UsageError("there is a family named ", name, " already");
    // It takes the place of a built-in one, which a later release may have added.
    if (is_new)
      std::erase_if(*families_, [&](const Family& other) { return lower(other.name) == lower(name); });
    const auto& own = declared.implementations;
    if (std::ranges::any_of(
            own, [](const DeclaredImplementation& one) { return one.implementation.name.empty(); }))
      throw UsageError("each implementation of a family needs a name");

    Family& family = is_new ? families_->emplace_back(declared.family) : named(name);
    artifact.kernel = kernel_of_[artifact.source] = family.name;
    artifact.declares_family = true;
    if (is_new) {
      if (family.summary.empty()) family.summary = "from an artifact";
      additions_for(family).is_new_family = true;
      family.default_baseline = own.front().implementation.name;
      family.implementations.push_back(
          from_artifact(own.front().implementation, family.default_baseline, {}));
    }
    // In a sweep the baseline is built once, unless it is all that there is to sweep.
    for (size_t i = own.size() == 1 && !artifact.variant.empty() ? 0 : 1; i < own.size(); ++i)
      add(family, from_artifact(own[i].implementation, own[i].implementation.name, artifact),
          own[i].on_request, artifact);
    const Names& impls = additions_for(family).impls;
    family.default_impls = impls.empty() ? Names{family.default_baseline} : impls;
  }

  void add_implementation(Artifact& artifact, const DeclaredImplementation& declared) {
    if (declared.kernel.empty() && (kernels_->size() != 1 || lower(kernels_->front()) == "all"))
      throw UsageError("it does not name its family, so give exactly one with --kernel");
    Family& family = named(declared.kernel.empty() ? kernels_->front() : declared.kernel);
    Implementation added = from_artifact(declared.implementation, artifact.name, artifact);
    settle_precision(family, added);
    add(family, std::move(added), false, artifact);
  }

  // Stands in for an artifact with a defect, so that its rows say so.
  void add_broken(Artifact& artifact) {
    const std::string kernel = likely_family(artifact);
    if (kernel.empty()) return;
    const auto refuse = [defect = artifact.defect,
                         is_excused = artifact.is_excused](const Call&) -> MemoryNeeds {
      if (is_excused) throw Unsupported(defect);
      throw DeviceFault(defect);
    };
    Implementation broken{.name = artifact.name + artifact.variant,
                          .summary = split(artifact.defect, "\n").front(),
                          .plan = {},
                          .needs = refuse,
                          .runs_on_cpu = true,
                          .is_broken = true};
    broken.artifact = artifact.key();
    Family& family = named(kernel);
    settle_precision(family, broken);
    add(family, std::move(broken), false, artifact);
  }

  std::vector<Additions> additions;

 private:
  // Empty where nothing tells.
  std::string likely_family(const Artifact& artifact) const {
    if (!artifact.kernel.empty()) return artifact.kernel;
    if (kernel_of_.contains(artifact.source)) return kernel_of_.at(artifact.source);
    if (std::string own = family_named_in(artifact.source, *families_); !own.empty()) return own;
    if (kernels_->size() == 1 && lower(kernels_->front()) != "all") return kernels_->front();
    return additions.size() == 1 ? additions.front().kernel : "";
  }

  Family& named(const std::string& kernel) {
    return (*families_)[&find_family(*families_, kernel) - families_->data()];
  }

  Additions& additions_for(const Family& family) {
    const auto found = std::ranges::find(additions, family.name, &Additions::kernel);
    return found != additions.end() ? *found : additions.emplace_back(Additions{family.name, {}});
  }

  void add(Family& family, Implementation added, bool on_request, Artifact& artifact) {
    if (contains(names_of(family.implementations), added.name))
      throw UsageError(family.name, " has an implementation named ", added.name, " already");
    artifact.kernel = kernel_of_[artifact.source] = family.name;
    if (!on_request) additions_for(family).impls.push_back(added.name);
    family.implementations.push_back(std::move(added));
  }

  const Names* kernels_;
  Families* families_;
  std::map<std::string, std::string> owners_;     // the source that declares each family
  std::map<std::string, std::string> kernel_of_;  // each source's family
};

}  // namespace

Json to_json(const Artifact& artifact) {
  return Json::array({artifact.source, artifact.name, artifact.variant, artifact.original, artifact.copy,
                      artifact.digest, fields_to_json(artifact.details), artifact.python});
}

Artifact artifact_from_json(const Json& json) {
  Artifact artifact{
      json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), json.at(5), fields_from_json(json.at(6))};
  artifact.python = json.at(7);
  return artifact;
}

Family assemble(DeclaredFamily declared) {
  Family family = std::move(declared.family);
  family.default_baseline = declared.implementations.front().implementation.name;
  family.default_impls.clear();
  for (auto& [implementation, kernel, on_request] : declared.implementations) {
    if (!on_request && !family.implementations.empty()) family.default_impls.push_back(implementation.name);
    family.implementations.push_back(std::move(implementation));
  }
  return family;
}

std::vector<Additions> load_artifacts(std::vector<Artifact>& artifacts, const OpenArtifact& open,
                                      const Names& kernels, Families& families) {
  Loader loader(kernels, families);
  std::vector<Exports> exports(artifacts.size());
  // Families first, since another artifact may implement one.
  for (size_t i = 0; i < artifacts.size(); ++i) {
    Artifact& artifact = artifacts[i];
    try {
      if (artifact.defect.empty()) exports[i] = open(artifact);
    } catch (const UsageError& error) {
      artifact.defect = concat(artifact.source, ": ", error.what());
    }
    if (exports[i].family)
      with_context(artifact.source, [&] { loader.add_family(artifact, *exports[i].family); });
  }
  for (size_t i = 0; i < artifacts.size(); ++i) {
    if (const auto& declared = exports[i].implementation)
      with_context(artifacts[i].source, [&] { loader.add_implementation(artifacts[i], *declared); });
  }
  for (Artifact& artifact : artifacts) {
    if (!artifact.defect.empty()) loader.add_broken(artifact);
  }
  return loader.additions;
}

}  // namespace kbench
