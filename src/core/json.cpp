#include "core/json.h"

#include <cmath>
#include <set>

#include "core/errors.h"

namespace kbench {
namespace {

// Reads a document without building it, so that a bad one is refused before it costs anything.
class Vetter : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second)
      throw UsageError("the key \"", printable(name), "\" is given twice");
    if (keys_.back().size() > kMostJsonKeys)
      throw UsageError("an object is over the limit of ", kMostJsonKeys, " keys");
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    throw UsageError("not valid JSON: ", printable(message.substr(message.find(' ') + 1), 240));
  }

 private:
  bool open() {
    if (keys_.size() == kMostJsonDepth)
      throw UsageError("nested deeper than the limit of ", kMostJsonDepth, " levels");
    keys_.emplace_back();
    return true;
  }

  bool close() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

}  // namespace

Json parse_json(std::string_view text) {
  Vetter vetter;
  Json::sax_parse(text, &vetter, Json::input_format_t::json, true, true);
  return Json::parse(text, nullptr, true, true);
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json fields_to_json(const Fields& fields) {
  Json object = Json::object();
  for (const Field& field : fields) {
    const auto* real = std::get_if<double>(&field.value);
    if (real != nullptr && !std::isfinite(*real)) continue;
    std::visit([&](const auto& held) { object[field.name] = held; }, field.value);
  }
  return object;
}

Fields fields_from_json(const Json& object) {
  Fields fields;
  for (const auto& [name, value] : object.items()) {
    if (value.is_boolean()) {
      fields.set(name, value.get<bool>());
    } else if (value.is_number_integer() &&
               !(value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX)) {
      fields.set(name, value.get<int64_t>());
    } else if (value.is_number()) {
      fields.set(name, value.get<double>());
    } else if (value.is_string()) {
      fields.set(name, value.get<std::string>());
    } else if (!value.is_null()) {
      throw UsageError(printable(name), " must be a single value, not an ", value.type_name());
    }
  }
  return fields;
}

}  // namespace kbench
