#include "inputs/table.h"

#include <set>

#include "inputs/csv_table.h"
#include "inputs/encoding.h"
#include "inputs/json_table.h"

namespace kbench {
namespace {

// A CSV title may start with a bracket too, but no JSON table has a letter after its first one.
bool is_json(std::string_view text) {
  constexpr std::string_view kSpace = " \t\n";
  const auto skip_to = [&](size_t position) { text.remove_prefix(std::min(position, text.size())); };
  for (skip_to(text.find_first_not_of(kSpace)); text.starts_with("//");
       skip_to(text.find_first_not_of(kSpace))) {
    skip_to(text.find('\n'));
  }
  if (text.starts_with('['))
    return text.size() == 1 || std::isalnum(static_cast<unsigned char>(text[1])) == 0;
  return text.starts_with('{') || text.starts_with("/*");
}

// Moves `calls` and `share` from the entry's dimensions to the shape.
void take_model_usage(TableEntry& entry, const Family& family, Shape& shape) {
  Fields dims;
  for (const auto& [name, value] : entry.dims) {
    if (!is_model_usage_key(family, name)) {
      dims.set(name, value);
    } else if (lower(name) == "calls") {
      shape.calls = std::get<int64_t>(size_dim("calls", {}).parse(to_text(value)));
    } else {
      shape.share = std::get<double>(real_dim("share", 0).parse(to_text(value)));
      if (shape.share < 0 || shape.share > 1)
        throw UsageError("share must be a number from 0 to 1, not '", printable(to_text(value)), "'");
    }
  }
  entry.dims = dims;
}

Shape resolve_entry(TableEntry entry, const Family& family) {
  const Names known = names_of(family.dims);
  Shape shape{family.name, entry.name, entry.modes, {}};
  take_model_usage(entry, family, shape);
  for (const std::string& given : names_of(entry.dims)) {
    if (find_name(known, given)) continue;
    throw UsageError(unknown_name(family.name + " dimension", given, known),
                     "; to have it ignored, name it _", printable(given));
  }
  shape.dims = family.resolve(entry.dims);
  if (shape.name.empty()) shape.name = name_from_dims(family, entry.dims, shape.dims);
  if (printable(shape.name, kMaxNameBytes) != shape.name) {
    throw UsageError("a name must be one line of at most ", kMaxNameBytes, " bytes");
  }
  shape.selector = {"--shape", shape.name};
  return shape;
}

template <class FamilyOf>
std::vector<Shape> resolve_entries(const std::vector<TableEntry>& entries, const FamilyOf& family_of) {
  if (entries.empty()) throw UsageError("the table has no shapes");
  std::vector<Shape> shapes;
  std::set<Names> seen;
  for (const TableEntry& entry : entries) {
    with_context(entry.name.empty() ? entry.where : concat(entry.where, " (", printable(entry.name), ")"),
                 [&] {
                   const Shape& shape = shapes.emplace_back(resolve_entry(entry, family_of(entry)));
                   if (!seen.insert({shape.kernel, shape.name}).second) {
                     throw UsageError("an earlier ", shape.kernel, " shape is also named ", shape.name);
                   }
                 });
  }
  return shapes;
}

}  // namespace

std::vector<Shape> parse_table(std::string_view bytes, const Families& families,
                               const std::vector<const Family*>& selected) {
  const std::string text = normalise_text(bytes);
  if (trim(text).empty()) throw UsageError("the file is empty");
  Names dimension_names;
  for (const Family& family : families) {
    for (const DimSpec& spec : family.dims) add_unique(dimension_names, spec.name);
  }
  const auto entries = is_json(text) ? parse_json_table(text) : parse_csv_table(text, dimension_names);
  return resolve_entries(entries, [&](const TableEntry& entry) -> const Family& {
    return entry.kernel.empty() ? infer_family(families, selected, entry.dims)
                                : find_family(families, entry.kernel);
  });
}

std::vector<Shape> own_shapes(const Family& family) {
  return with_context(concat("the shape table of ", family.name), [&] {
    return resolve_entries(parse_json_table(family.shape_table),
                           [&](const TableEntry&) -> const Family& { return family; });
  });
}

}  // namespace kbench
