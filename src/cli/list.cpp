#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "inputs/table.h"
#include "report/text_table.h"
#include "runner/catalogue.h"

namespace kbench {
namespace {

std::string modes_line(const Family& family) {
  std::map<std::string, int> counts;
  for (const Shape& shape : own_shapes(family)) {
    for (const std::string& mode : shape.modes) ++counts[mode];
  }
  Names modes;
  for (const auto& [mode, count] : counts) modes.push_back(concat(mode, " (", count, ")"));
  return join(modes, ", ");
}

void print_family(const Family& family, bool colour) {
  Names dims;
  for (const DimSpec& spec : family.dims) dims.push_back(spec.synopsis());
  std::cout << paint(family.name, Colour::bold, colour) << ": " << family.summary
            << "\n  dimensions: " << join(dims, "  ") << "\n  modes: " << modes_line(family) << '\n';
  TextTable table;
  for (const char* heading : {"implementation", "default", ""}) table.add_column(heading);
  for (const Implementation& impl : family.implementations) {
    const char* role = contains(family.default_impls, impl.name) ? "impl"
                       : impl.name == family.default_baseline    ? "baseline"
                                                                 : "";
    table.add_row({{impl.name}, {role}, {impl.summary}});
  }
  std::cout << table.render(colour) << '\n';
}

void print_shapes(const Family& family, const std::vector<Shape>& shapes, bool colour) {
  TextTable table;
  for (const char* heading : {"shape", "modes", "dimensions"}) table.add_column(heading);
  for (const Shape& shape : shapes) {
    if (shape.kernel != family.name) continue;
    table.add_row({{shape.name}, {join(shape.modes, ",")}, {join(assignments(shape.dims), " ")}});
  }
  std::cout << table.render(colour) << '\n';
}

}  // namespace

int list_command(const RunOptions& options, const Platform& platform) {
  const Catalogue catalogue = build_catalogue(platform, options, {});
  for (const Artifact& artifact : catalogue.artifacts) {
    if (!artifact.defect.empty() && !artifact.is_excused) throw UsageError(artifact.defect);
  }
  for (const std::string& note : catalogue.notes) std::cerr << "note: " << note << '\n';
  const Families& families = catalogue.families;
  const bool colour = wants_colour(STDOUT_FILENO);
  Selection selection = options.selection;
  selection.kernels = catalogue.kernels;
  const bool picks_shapes = !selection.modes.empty() || !selection.shapes.empty() ||
                            !selection.dims.empty() || !selection.table_path.empty();
  if (!picks_shapes) selection.shapes = {"*"};
  const std::vector<Shape> shapes = select_shapes(families, selection);
  for (const Family* family : select_families(families, selection.kernels)) {
    if (std::ranges::find(shapes, family->name, &Shape::kernel) == shapes.end()) continue;
    print_family(*family, colour);
    if (picks_shapes || !selection.kernels.empty()) print_shapes(*family, shapes, colour);
  }
  return kExitOk;
}

}  // namespace kbench
