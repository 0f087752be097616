#include "loaders/loader.h"

#include <algorithm>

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
  if (implementation.summary.empty()) implementation.summary = "from an artifact";
  const Details details = artifact.variant.empty() ? artifact.details : artifact.details.with("sweep", base);
  implementation.plan = [plan = implementation.plan, details](const Call& row) {
    Plan chosen = plan(row);
    chosen.details.merge(details);
    return chosen;
  };
  return implementation;
}

class Loader {
 public:
  Loader(const Names& kernels, Families& families) : kernels_(&kernels), families_(&families) {}

  void add_family(const Artifact& artifact, const DeclaredFamily& declared) {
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

  void add_implementation(const Artifact& artifact, const DeclaredImplementation& declared) {
    if (declared.kernel.empty() && (kernels_->size() != 1 || lower(kernels_->front()) == "all"))
      throw UsageError("it does not name its family, so give exactly one with --kernel");
    Family& family = named(declared.kernel.empty() ? kernels_->front() : declared.kernel);
    Implementation added = from_artifact(declared.implementation, artifact.name, artifact);
    settle_precision(family, added);
    add(family, std::move(added), false, artifact);
  }

  // Stands in for a variant that did not compile, so that its rows say so.
  void add_failed_variant(const Artifact& artifact) {
    const auto refuse = [](const Call&) -> MemoryNeeds { throw Unsupported("it did not compile"); };
    add(named(kernel_of_.at(artifact.source)),
        {artifact.name + artifact.variant, "did not compile", {}, refuse}, false, artifact);
  }

  std::vector<Additions> additions;

 private:
  Family& named(const std::string& kernel) {
    return (*families_)[&find_family(*families_, kernel) - families_->data()];
  }

  Additions& additions_for(const Family& family) {
    const auto found = std::ranges::find(additions, family.name, &Additions::kernel);
    return found != additions.end() ? *found : additions.emplace_back(Additions{family.name, {}});
  }

  void add(Family& family, Implementation added, bool on_request, const Artifact& artifact) {
    if (contains(names_of(family.implementations), added.name))
      throw UsageError(family.name, " has an implementation named ", added.name, " already");
    kernel_of_[artifact.source] = family.name;
    if (!on_request) additions_for(family).impls.push_back(added.name);
    family.implementations.push_back(std::move(added));
  }

  const Names* kernels_;
  Families* families_;
  std::map<std::string, std::string> owners_;     // the source that declares each family
  std::map<std::string, std::string> kernel_of_;  // each source's family
};

}  // namespace

Json to_json(const std::vector<Artifact>& artifacts) {
  Json list = Json::array();
  for (const auto& [source, name, variant, original, copy, digest, details, python] : artifacts)
    list.push_back(
        Json::array({source, name, variant, original, copy, digest, fields_to_json(details), python}));
  return list;
}

std::vector<Artifact> artifacts_from_json(const Json& json) {
  std::vector<Artifact> artifacts;
  for (const Json& item : json) {
    artifacts.push_back({item.at(0), item.at(1), item.at(2), item.at(3), item.at(4), item.at(5),
                         fields_from_json(item.at(6))});
    artifacts.back().python = item.at(7);
  }
  return artifacts;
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

std::vector<Additions> load_artifacts(const std::vector<Artifact>& artifacts, const OpenArtifact& open,
                                      const Names& kernels, Families& families) {
  Loader loader(kernels, families);
  std::vector<std::pair<const Artifact*, DeclaredImplementation>> implementations;
  // Families first, since another artifact may implement one.
  for (const Artifact& artifact : artifacts) {
    if (!artifact.is_built()) continue;
    with_context(artifact.source, [&] {
      const Exports exports = open(artifact);
      if (exports.family) loader.add_family(artifact, *exports.family);
      if (exports.implementation) implementations.emplace_back(&artifact, *exports.implementation);
    });
  }
  for (const auto& entry : implementations)
    with_context(entry.first->source, [&] { loader.add_implementation(*entry.first, entry.second); });
  for (const Artifact& artifact : artifacts) {
    if (!artifact.is_built()) loader.add_failed_variant(artifact);
  }
  return loader.additions;
}

}  // namespace kbench
