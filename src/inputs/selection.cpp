#include "inputs/selection.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "inputs/grid.h"
#include "inputs/table.h"

namespace kbench {
namespace {

using Shapes = std::vector<Shape>;
using Selected = std::vector<const Family*>;

Shapes read_user_table(const std::string& path, const Families& families, const Selected& selected) {
  const std::string bytes = read_file(path, kMaxTableBytes);
  Shapes shapes = with_context(path, [&] { return parse_table(bytes, families, selected); });
  std::erase_if(shapes, [&](const Shape& shape) {
    return std::ranges::find(selected, shape.kernel, &Family::name) == selected.end();
  });
  if (shapes.empty()) throw UsageError(path, " has no shapes for the selected kernels");
  for (Shape& shape : shapes) shape.selector.insert(shape.selector.begin(), {"--shapes", path});
  return shapes;
}

Shapes by_mode(Shapes shapes, const Names& modes) {
  Names known;
  for (const Shape& shape : shapes) {
    for (const std::string& mode : shape.modes) add_unique(known, mode);
  }
  for (const std::string& mode : modes) {
    if (known.empty())
      throw UsageError("--mode ", mode, " selects nothing: this table gives its shapes no modes");
    if (!contains(known, lower(mode))) throw UsageError(unknown_name("mode", mode, known));
  }
  std::erase_if(shapes, [&](const Shape& shape) {
    return std::ranges::none_of(modes,
                                [&](const std::string& mode) { return contains(shape.modes, lower(mode)); });
  });
  return shapes;
}

Shapes matching(const Shapes& shapes, const std::string& pattern) {
  Shapes found;
  std::ranges::copy_if(shapes, std::back_inserter(found),
                       [&](const Shape& shape) { return shape.name == pattern; });
  if (!found.empty()) return found;
  std::ranges::copy_if(shapes, std::back_inserter(found),
                       [&](const Shape& shape) { return matches_glob(pattern, shape.name); });
  return found;
}

Shapes by_name(const Shapes& shapes, const Names& lists) {
  Shapes chosen;
  for (const std::string& list : lists) {
    // A name from a user's table may itself hold a comma.
    for (const std::string& pattern : matching(shapes, list).empty() ? split(list, ",") : Names{list}) {
      const Shapes found = matching(shapes, pattern);
      if (found.empty()) throw UsageError(unknown_name("shape", pattern, names_of(shapes)));
      chosen.insert(chosen.end(), found.begin(), found.end());
    }
  }
  if (chosen.empty()) throw UsageError("--shape needs a name");
  return chosen;
}

// `base` with the dimensions of `point` in place of its own.
Shape vary(const Family& family, Shape base, const Fields& point) {
  Fields given = base.dims;
  Names changed;
  for (const auto& [name, value] : point) {
    const std::string& proper = family.dim(name).name;
    if (contains(changed, proper)) throw UsageError("dimension ", proper, " is given twice");
    changed.push_back(proper);
    given.set(proper, value);
  }
  base.dims = family.resolve(given);
  base.calls = 0;  // the model has no such shape
  base.share = 0;
  base.name += (base.name.empty() ? "" : "_") + name_from_dims(family, point, base.dims);
  base.selector.emplace_back("--dims");
  for (const std::string& word : assignments(point)) base.selector.push_back(word);
  return base;
}

Shapes from_grid(const Families& families, const Selected& selected, Shapes bases, const Names& dims) {
  const std::vector<Fields> grid = expand_grid(dims, kMaxShapes / std::max<size_t>(bases.size(), 1));
  if (bases.empty()) bases.push_back({infer_family(families, selected, grid.front()).name, {}, {}, {}});
  Shapes shapes;
  for (const Shape& base : bases) {
    for (const Fields& point : grid) shapes.push_back(vary(find_family(families, base.kernel), base, point));
  }
  return shapes;
}

Shapes from_tables(const Families& families, const Selected& selected, const Selection& selection) {
  Shapes shapes;
  if (!selection.table_path.empty()) {
    shapes = read_user_table(selection.table_path, families, selected);
  } else {
    for (const Family* family : selected) std::ranges::move(own_shapes(*family), std::back_inserter(shapes));
  }
  if (!selection.shapes.empty()) return by_name(shapes, selection.shapes);
  if (!selection.modes.empty()) return by_mode(shapes, selection.modes);
  return selection.table_path.empty() ? by_mode(shapes, {"headline"}) : shapes;
}

}  // namespace

Selected select_families(const Families& families, const Names& kernels) {
  Selected selected;
  const auto add = [&](const Family& family) {
    if (std::ranges::find(selected, &family) == selected.end()) selected.push_back(&family);
  };
  for (const std::string& kernel : kernels.empty() ? Names{"all"} : kernels) {
    if (lower(kernel) == "all") {
      std::ranges::for_each(families, add);
    } else {
      add(find_family(families, kernel));
    }
  }
  return selected;
}

Shapes select_shapes(const Families& families, const Selection& selection) {
  with_context("--dims", [&] { refuse_thousands(join(selection.dims, " ")); });
  const Selected selected = select_families(families, selection.kernels);
  if (!selection.shapes.empty() && !selection.modes.empty())
    throw UsageError("give --mode or --shape, not both");
  const bool uses_tables = selection.dims.empty() || !selection.shapes.empty() || !selection.modes.empty() ||
                           !selection.table_path.empty();
  Shapes shapes = uses_tables ? from_tables(families, selected, selection) : Shapes{};
  if (!selection.dims.empty()) {
    shapes = with_context("--dims", [&] { return from_grid(families, selected, shapes, selection.dims); });
  }
  std::set<Names> seen;
  std::erase_if(shapes, [&](const Shape& shape) { return !seen.insert({shape.kernel, shape.name}).second; });
  return shapes;
}

}  // namespace kbench
