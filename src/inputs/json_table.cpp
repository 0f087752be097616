#include "inputs/json_table.h"

#include "base/json.h"

namespace kbench {
namespace {

void take_members(TableEntry& entry, const Json& object) {
  if (!object.is_object()) throw UsageError("expected an object, found ", object.type_name());
  if (object.size() > kMaxColumns) throw UsageError("over the limit of ", kMaxColumns, " keys");
  for (const auto& [key, value] : object.items()) {
    if (lower(key) == "dims") {
      take_members(entry, value);
      continue;
    }
    const bool is_list = value.is_array() && is_reserved_key(key);
    for (const Json& item : is_list ? value : Json::array({value})) {
      for (const Field& field : fields_from_json(Json::object({{key, item}}))) entry.take(key, field.value);
    }
  }
}

// `shapes` is a list of shapes, or an object of them by name.
std::vector<TableEntry> read_shapes(const Json& shapes, const TableEntry& shared) {
  if (!shapes.is_structured()) throw UsageError("\"shapes\" must be a list, not ", shapes.type_name());
  std::vector<TableEntry> entries;
  for (const auto& item : shapes.items()) {
    require_room_for_entry(entries);
    TableEntry entry{concat("shape ", entries.size() + 1)};
    if (shapes.is_object()) entry.name = item.key();
    with_context(entry.where, [&] { take_members(entry, item.value()); });
    if (entry.kernel.empty()) entry.kernel = shared.kernel;
    if (entry.modes.empty()) entry.modes = shared.modes;
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

std::vector<TableEntry> parse_json_table(std::string_view text) {
  const Json table = parse_json(text);
  if (table.is_array()) return read_shapes(table, {});
  const Json* shapes = nullptr;
  TableEntry shared;
  for (const auto& [key, value] : table.items()) {
    if (lower(key) == "shapes" && shapes == nullptr) {
      shapes = &value;
    } else if (is_reserved_key(key)) {
      take_members(shared, Json::object({{key, value}}));
    } else {
      throw UsageError(unknown_name("key", key, {"kernel", "shapes", "modes", "description"}));
    }
  }
  if (shapes == nullptr) throw UsageError("there is no \"shapes\" list");
  return read_shapes(*shapes, shared);
}

}  // namespace kbench
