#include "base/json.h"

#include <cmath>
#include <map>

#include "base/errors.h"

namespace kbench {
namespace {

// Builds a document and applies the limits in one pass: lexing is most of the time that a report takes.
class Builder : public Json::json_sax_t {
 public:
  explicit Builder(size_t most_keys) : most_keys_(most_keys) {}

  Json take_document() { return std::move(open_.front().values.front()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& value) override { return add(value); }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_array() override { return close(std::move(open_.back().values)); }

  bool end_object() override {
    auto& [places, values] = open_.back();
    std::vector<const std::string*> keys(values.size());
    for (const auto& [name, place] : places) keys[place] = &name;
    // An ordered object that grows copies all its values, so it gets its whole size at once.
    Json::object_t object;
    object.reserve(values.size());
    for (size_t i = 0; i < values.size(); ++i) object.emplace_back(*keys[i], std::move(values[i]));
    return close(std::move(object));
  }

  bool key(string_t& name) override {
    auto& places = open_.back().key_places;
    if (!places.try_emplace(name, places.size()).second)
      throw UsageError("the key \"", printable(name), "\" is given twice");
    if (places.size() > most_keys_) throw UsageError("an object is over the limit of ", most_keys_, " keys");
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    throw UsageError("not valid JSON: ", printable(message.substr(message.find(' ') + 1), 240));
  }

 private:
  struct Container {
    std::map<std::string, size_t> key_places;
    Json::array_t values;
  };

  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > kMaxJsonDepth)
      throw UsageError("nested deeper than the limit of ", kMaxJsonDepth, " levels");
    open_.emplace_back();
    return true;
  }

  bool close(Json container) {
    open_.pop_back();
    return add(std::move(container));
  }

  size_t most_keys_;
  std::vector<Container> open_ = std::vector<Container>(1);  // the first holds the document
};

}  // namespace

Json parse_json(std::string_view text, size_t most_keys) {
  Builder builder(most_keys);
  Json::sax_parse(text, &builder, Json::input_format_t::json, true, true);
  return builder.take_document();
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
