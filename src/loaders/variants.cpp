#include "loaders/variants.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "inputs/grid.h"

namespace kbench {

DefineGrid::DefineGrid(const Names& defines)
    : points_(with_context("--define", [&] { return expand_grid(defines, kMaxVariants); })) {}

Names DefineGrid::names() const { return names_of(points_.front()); }

Names DefineGrid::swept_names() const {
  Names swept;
  for (const Field& define : points_.front()) {
    const auto differs = [&](const Fields& other) { return *other.find(define.name) != define.value; };
    if (std::ranges::any_of(points_, differs)) swept.push_back(define.name);
  }
  return swept;
}

std::vector<DefineGrid::Variant> DefineGrid::variants_of(const Artifact& plain, const Names& swept,
                                                         const Names& given) const {
  std::vector<Variant> variants;
  std::set<std::string> made;
  for (const Fields& point : points_) {
    Variant variant{plain, {}};
    for (const auto& [name, value] : point) {
      if (contains(given, name)) variant.defines.set(name, value);
      if (contains(swept, name)) variant.artifact.variant += concat('+', name, '=', to_text(value));
    }
    if (!made.insert(variant.artifact.variant).second) continue;
    if (!variant.defines.empty())
      variant.artifact.details.set("defines", join(assignments(variant.defines), " "));
    variants.push_back(std::move(variant));
  }
  return variants;
}

}  // namespace kbench
