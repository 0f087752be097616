#include "model/dimension.h"

#include <charconv>
#include <cmath>

#include "base/errors.h"
#include "model/tensor.h"

namespace kbench {
namespace {

// "1.000" and "4,096" are a thousands group in one country and a fraction in another.
bool may_be_grouped(std::string_view text) {
  const size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text[0] != '0' &&
         text.find_first_not_of("0123456789.,") == std::string_view::npos;
}

std::optional<double> parse_with_either_decimal_mark(std::string text) {
  if (const size_t comma = text.find(','); comma != std::string::npos) text[comma] = '.';
  return parse_number(text);
}

int64_t parse_size(const DimSpec& spec, const std::string& text) {
  const std::string given = concat(spec.name, "=", printable(text));
  if (may_be_grouped(text)) throw UsageError(given, " is ambiguous: write sizes without separators");
  const auto number = parse_with_either_decimal_mark(text);
  if (!number || *number != std::floor(*number)) throw UsageError(given, " is not a whole number");
  if (*number < static_cast<double>(spec.least)) {
    throw UsageError(given, " is too small: ", spec.name, " must be at least ", spec.least);
  }
  if (*number > static_cast<double>(spec.most)) {
    throw UsageError(given, " is too large: ", spec.name, " must be at most ", spec.most);
  }
  return static_cast<int64_t>(*number);
}

bool parse_flag(const DimSpec& spec, const std::string& text) {
  if (contains({"true", "yes", "y", "on"}, lower(text)) || parse_number(text) == 1.0) return true;
  if (contains({"false", "no", "n", "off"}, lower(text)) || parse_number(text) == 0.0) return false;
  throw UsageError(spec.name, "=", printable(text), " is neither true nor false");
}

DimSpec parse_unbounded_dim(const std::string& word) {
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  if (equals == std::string::npos) return size_dim(name);
  const std::string fallback = word.substr(equals + 1);
  if (name.empty() || split(fallback, "|").empty()) throw UsageError("cannot read '", word, "' in its dims");
  if (fallback == "true" || fallback == "false") return flag_dim(name, fallback == "true");
  const auto number = parse_number(fallback);
  if (!number) return choice_dim(name, split(fallback, "|"));
  if (fallback.find_first_of(".eE") != std::string::npos) return real_dim(name, *number);
  return size_dim(name, static_cast<int64_t>(*number), *number < 1 ? 0 : 1);
}

DimSpec parse_dim(const std::string& word) {
  const size_t opening = word.find('(');
  if (opening == std::string::npos || word.find("..", opening) == std::string::npos)
    return parse_unbounded_dim(word);
  DimSpec spec = parse_unbounded_dim(word.substr(0, opening));
  const Names bounds = split(word.substr(opening), "(.)");
  if (spec.kind != DimSpec::Kind::size || bounds.size() != 2)
    throw UsageError("cannot read '", word, "' in its dims: a size's bounds are written as in K=4(2..8)");
  spec.least = parse_size(size_dim(spec.name, {}, -kMaxSize), bounds[0]);
  spec.most = parse_size(size_dim(spec.name, {}, spec.least), bounds[1]);
  return spec;
}

}  // namespace

std::vector<DimSpec> parse_dim_specs(std::string_view text) {
  std::vector<DimSpec> specs;
  for (const std::string& word : split(text, " ,\n")) specs.push_back(parse_dim(word));
  return specs;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
  return number;
}

Value DimSpec::parse(std::string_view text) const {
  const std::string trimmed = trim(text);
  switch (kind) {
    case Kind::size:
      return parse_size(*this, trimmed);
    case Kind::flag:
      return parse_flag(*this, trimmed);
    case Kind::real:
      if (const auto number = parse_with_either_decimal_mark(trimmed)) return *number;
      throw UsageError(name, "=", printable(trimmed), " is not a finite number");
    default:
      if (const auto index = find_name(choices, trimmed)) return choices[*index];
      for (const std::string& choice : choices) {
        if (find_dtype(choice) && find_dtype(choice) == find_dtype(trimmed)) return choice;
      }
      throw UsageError(unknown_name(name, trimmed, choices));
  }
}

std::string DimSpec::synopsis() const {
  if (kind == Kind::choice) return concat(name, '=', join(choices, "|"));
  const std::string range =
      kind == Kind::size && most < kMaxSize ? concat(" (", least, " to ", most, ")") : "";
  return concat(name, fallback ? concat('=', to_text(*fallback)) : "", range);
}

DimSpec size_dim(std::string name, std::optional<int64_t> fallback, int64_t least, int64_t most) {
  DimSpec spec{.name = std::move(name), .least = least, .most = most};
  if (fallback) spec.fallback = *fallback;
  return spec;
}

DimSpec real_dim(std::string name, double fallback) {
  return {std::move(name), DimSpec::Kind::real, fallback};
}

DimSpec flag_dim(std::string name, bool fallback) { return {std::move(name), DimSpec::Kind::flag, fallback}; }

DimSpec choice_dim(std::string name, Names choices) {
  const Value first = choices.at(0);
  return {std::move(name), DimSpec::Kind::choice, first, std::move(choices)};
}

}  // namespace kbench
