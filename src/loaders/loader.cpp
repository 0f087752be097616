#include "plugin/loader.h"

#include <dlfcn.h>

#include <algorithm>

#include "plugin/marshal.h"

namespace kbench {
namespace {

struct Exports {
  const kbench_implementation* implementation = nullptr;
  const kbench_family* family = nullptr;
};

// The library is never unloaded: its functions are called until the process ends.
Exports open_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw UsageError("cannot be loaded: ", dlerror());
  const auto version = reinterpret_cast<decltype(&kbench_abi_version)>(dlsym(library, "kbench_abi_version"));
  if (version == nullptr) {
    throw UsageError(
        "the symbol kbench_abi_version is missing: end the source with KBENCH_IMPLEMENTATION(...)");
  }
  if (version() != KBENCH_ABI_VERSION) {
    throw UsageError("it was built for plugin ABI version ", version(), ", and this kbench has version ",
                     KBENCH_ABI_VERSION);
  }
  Exports exports;
  if (void* get = dlsym(library, "kbench_get_family"))
    exports.family = reinterpret_cast<decltype(&kbench_get_family)>(get)();
  if (void* get = dlsym(library, "kbench_get_implementation")) {
    exports.implementation = reinterpret_cast<decltype(&kbench_get_implementation)>(get)();
  }
  if (exports.family == nullptr && exports.implementation == nullptr) {
    throw UsageError("the symbol kbench_get_implementation is missing, and so is kbench_get_family");
  }
  return exports;
}

// An implementation takes the family's first precision unless it declares another, and a baseline to match.
void settle_precision(const Family& family, Implementation& added) {
  Names known;
  for (const Implementation& other : family.implementations) {
    if (!other.precision.empty()) add_unique(known, other.precision);
  }
  if (known.empty()) return;
  if (added.precision.empty()) added.precision = known.front();
  if (!contains(known, added.precision)) throw UsageError(unknown_name("precision", added.precision, known));
  added.default_baseline =
      std::ranges::find(family.implementations, added.precision, &Implementation::precision)
          ->default_baseline;
}

class Loader {
 public:
  Loader(const Names& kernels, Families& families) : kernels_(&kernels), families_(&families) {}

  void add_family(const Artifact& artifact, const kbench_family& abi) {
    Family declared = from_abi(abi);
    const bool is_new = owners_.try_emplace(declared.name, artifact.source).second;
    if (is_new ? find_name(names_of(*families_), declared.name).has_value()
               : owners_[declared.name] != artifact.source) {
      throw UsageError("there is a family named ", declared.name, " already");
    }
    Family& family = is_new ? families_->emplace_back(std::move(declared)) : named(declared.name);
    for (int i = 0; i < abi.implementation_count; ++i) {
      const kbench_implementation& own = abi.implementations[i];
      if (own.name == nullptr) throw UsageError("each implementation of a family needs a name");
      if (i == 0 && is_new) {
        family.default_baseline = own.name;
        family.implementations.push_back(from_abi(own, family, own.name, {}));
      }
      if (i > 0 || (abi.implementation_count == 1 && !artifact.variant.empty()))
        add(family, own, own.name, artifact);
    }
    family.default_impls =
        additions_for(family).impls.empty() ? Names{family.default_baseline} : additions_for(family).impls;
  }

  void add_implementation(const Artifact& artifact, const kbench_implementation& abi) {
    if (abi.kernel == nullptr && (kernels_->size() != 1 || lower(kernels_->front()) == "all")) {
      throw UsageError("it does not name its family, so give exactly one with --kernel");
    }
    add(named(abi.kernel == nullptr ? kernels_->front() : abi.kernel), abi, artifact.name, artifact);
  }

  // Stands in for a variant that did not compile, so that its rows say so.
  void add_failed_variant(const Artifact& artifact) {
    Family& family = named(kernel_of_.at(artifact.source));
    const std::string name = artifact.name + artifact.variant;
    family.implementations.push_back(
        {name, "did not compile", {}, [](const Dims&, const DeviceInfo&) { return "it did not compile"; }});
    additions_for(family).impls.push_back(name);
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

  void add(Family& family, const kbench_implementation& abi, const std::string& base,
           const Artifact& artifact) {
    const Details details =
        artifact.variant.empty() ? artifact.details : artifact.details.with("sweep", base);
    Implementation added = from_abi(abi, family, base + artifact.variant, details);
    if (contains(names_of(family.implementations), added.name)) {
      throw UsageError(family.name, " has an implementation named ", added.name, " already");
    }
    settle_precision(family, added);
    kernel_of_[artifact.source] = family.name;
    additions_for(family).impls.push_back(added.name);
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
  for (const auto& [source, name, variant, library, details] : artifacts) {
    list.push_back(Json::array({source, name, variant, library, fields_to_json(details)}));
  }
  return list;
}

std::vector<Artifact> artifacts_from_json(const Json& json) {
  std::vector<Artifact> artifacts;
  for (const Json& item : json)
    artifacts.push_back({item.at(0), item.at(1), item.at(2), item.at(3), fields_from_json(item.at(4))});
  return artifacts;
}

std::vector<Additions> load_artifacts(const std::vector<Artifact>& artifacts, const Names& kernels,
                                      Families& families) {
  Loader loader(kernels, families);
  // Families first, since another artifact may implement one.
  for (const bool families_turn : {true, false}) {
    for (const Artifact& artifact : artifacts) {
      if (artifact.library.empty()) continue;
      with_context(artifact.source, [&] {
        const Exports exports = open_library(artifact.library);
        if (families_turn && exports.family != nullptr) loader.add_family(artifact, *exports.family);
        if (!families_turn && exports.family == nullptr)
          loader.add_implementation(artifact, *exports.implementation);
      });
    }
  }
  for (const Artifact& artifact : artifacts) {
    if (artifact.library.empty()) loader.add_failed_variant(artifact);
  }
  return loader.additions;
}

}  // namespace kbench
