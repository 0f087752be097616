#include "inputs/shape.h"

#include <algorithm>

namespace kbench {
namespace {

enum class Key { name, kernel, modes, note, dimension };

Key classify(std::string_view written) {
  const std::string key = lower(trim(written));
  if (key == "name" || key == "shape") return Key::name;
  if (key == "kernel" || key == "family") return Key::kernel;
  if (key == "mode" || key == "modes") return Key::modes;
  const bool is_note =
      contains({"note", "notes", "comment", "comments", "description", "remark", "remarks"}, key) ||
      key.starts_with('#') || key.starts_with('_') || key.starts_with('$') || key.starts_with("//");
  return is_note ? Key::note : Key::dimension;
}

size_t count_known(const Family& family, const Fields& given) {
  const Names known = names_of(family.dims);
  return std::ranges::count_if(given,
                               [&](const Field& field) { return find_name(known, field.name).has_value(); });
}

bool takes(const Family& family, const Fields& given) {
  Names names = names_of(given);
  std::erase_if(names, [&](const std::string& name) { return is_model_usage_key(family, name); });
  const auto is_settled = [&](const DimSpec& spec) { return spec.fallback || find_name(names, spec.name); };
  return count_known(family, given) == names.size() && std::ranges::all_of(family.dims, is_settled);
}

}  // namespace

void TableEntry::take(const std::string& key, const Value& value) {
  const std::string text = trim(to_text(value));
  if (text.empty()) return;
  const auto set_once = [&](std::string& field) {
    if (!field.empty()) throw UsageError("'", printable(key), "' is given twice");
    field = text;
  };
  switch (classify(key)) {
    case Key::name:
      return set_once(name);
    case Key::kernel:
      return set_once(kernel);
    case Key::modes:
      for (const std::string& mode : split(lower(text), " ,;|")) {
        if (modes.size() == kMaxColumns) throw UsageError("over the limit of ", kMaxColumns, " modes");
        add_unique(modes, mode);
      }
      return;
    case Key::dimension:
      if (dims.find(trim(key)) != nullptr) throw UsageError("dimension ", printable(key), " is given twice");
      return dims.set(trim(key), text);
    default:
      return;
  }
}

bool is_reserved_key(std::string_view key) { return classify(key) != Key::dimension; }

bool is_note_key(std::string_view key) { return classify(key) == Key::note; }

bool is_model_usage_key(const Family& family, const std::string& key) {
  return contains({"calls", "share"}, lower(key)) && !find_name(names_of(family.dims), key);
}

void refuse_thousands(std::string_view list) {
  const auto is_digits = [](const std::string& text) {
    return text.size() <= 3 && text.find_first_not_of("0123456789") == std::string::npos;
  };
  const Names items = split(list, ",=: ");
  for (size_t i = 1; i < items.size(); ++i) {
    if (items[i].size() == 3 && items[i].front() == '0' && is_digits(items[i]) && is_digits(items[i - 1]))
      throw UsageError("'", items[i - 1], ',', items[i],
                       "' looks like one number: write it without the comma");
  }
}

void require_room_for_entry(const std::vector<TableEntry>& entries) {
  if (entries.size() == kMaxShapes) throw UsageError("over the limit of ", kMaxShapes, " shapes in a table");
}

std::string name_from_dims(const Family& family, const Fields& given, const Dims& dims) {
  Names wanted;
  for (const Field& field : given) wanted.push_back(family.dim(field.name).name);
  Names pieces;
  for (const auto& [name, value] : dims) {
    if (!contains(wanted, name)) continue;
    if (const bool* flag = std::get_if<bool>(&value)) {
      pieces.push_back(*flag ? name : "no" + name);
    } else {
      pieces.push_back((std::holds_alternative<std::string>(value) ? "" : name) + to_text(value));
    }
  }
  return pieces.empty() ? "default" : join(pieces, "_");
}

const Family& infer_family(const Families& all, const std::vector<const Family*>& candidates,
                           const Fields& given) {
  std::vector<const Family*> fitting;
  std::ranges::copy_if(candidates, std::back_inserter(fitting),
                       [&](const Family* f) { return takes(*f, given); });
  if (fitting.size() > 1 && candidates.size() == all.size())
    std::erase_if(fitting, [](const Family* family) { return family->has_shared_dims; });
  if (fitting.size() > 1) {
    throw UsageError("these dimensions fit both ", fitting[0]->name, " and ", fitting[1]->name,
                     ": give --kernel just one of them");
  }
  if (fitting.size() == 1) return *fitting.front();
  return *std::ranges::max(candidates, {}, [&](const Family* family) { return count_known(*family, given); });
}

}  // namespace kbench
