#include "model/tensor.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/errors.h"

namespace kbench {
namespace {

struct Spellings {
  const char* stored;
  const char* others;
};

#define KB_DTYPE_SPELLINGS(name, type, bits, encoding, mantissa, exponent, largest, stored, others) \
  Spellings{stored, others},
constexpr std::array kSpellings{KB_DTYPES(KB_DTYPE_SPELLINGS)};

const Spellings& spellings_of(DType dtype) { return kSpellings.at(static_cast<size_t>(dtype)); }

void check_extents(const TensorSpec& spec) {
  if (spec.extents.size() > kMaxAxes) throw UsageError("has more than ", kMaxAxes, " axes");
  int64_t total = 1;
  for (const int64_t extent : spec.extents) {
    if (extent < 1) throw UsageError("has no elements");
    if (__builtin_mul_overflow(total, extent, &total) || total > kMaxElements)
      throw UsageError("overflows the limit of 2^48 elements");
  }
  if (is_packed(spec.dtype) && (spec.extents.empty() || spec.extents.back() % 2 != 0))
    throw UsageError("is packed two to a byte, so its last extent must be even");
}

void check_strides(const TensorSpec& spec) {
  if (spec.strides.empty()) return;
  std::vector<size_t> axes(spec.extents.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](size_t axis) { return spec.strides[axis]; });
  int64_t covered = 1;
  for (const size_t axis : axes) {
    const int64_t steps = spec.extents[axis] - 1;
    if (steps == 0) continue;
    if (spec.strides[axis] < covered)
      throw UsageError("has strides ", extents_text(spec.strides), ", which make elements overlap");
    if (spec.strides[axis] > kMaxElements / steps) throw UsageError("spans more than 2^48 elements");
    covered += steps * spec.strides[axis];
  }
  const auto is_even = [](int64_t stride) { return stride % 2 == 0; };
  if (is_packed(spec.dtype) &&
      (spec.strides.back() != 1 || !std::all_of(spec.strides.begin(), spec.strides.end() - 1, is_even))) {
    throw UsageError("is packed two to a byte, so its last stride must be 1 and the others even");
  }
}

Distribution usual_values(DType dtype) {
  if (dtype == DType::e8m0) return uniform(0.25, 4);
  if (!is_integer(dtype)) return normal(0, 1);
  if (format_of(dtype).bits > 8)
    throw UsageError("needs values that suit it, such as kb::integers(0, 100) or kb::permutation(100)");
  return integers(static_cast<int64_t>(lowest_of(dtype)), static_cast<int64_t>(format_of(dtype).largest) + 1);
}

void check_values(const TensorSpec& spec) {
  using Kind = Distribution::Kind;
  const auto [kind, first, second] = spec.values.distribution;
  const auto require_fit = [&](double least, double most) {
    if (least > most) throw UsageError("has an empty range of values");
    if (least < lowest_of(spec.dtype) || most > format_of(spec.dtype).largest)
      throw UsageError("is ", name_of(spec.dtype), ", which cannot hold ", least, " to ", most);
  };
  if (kind == Kind::integers) require_fit(first, second - 1);
  if (kind == Kind::permutation) require_fit(0, first - 1);
  if (kind == Kind::offsets) require_fit(0, first);
  if (kind == Kind::offsets && (spec.extents.empty() || spec.extents.back() < 2))
    throw UsageError("holds offsets, so its last extent must be at least 2");
  if (kind == Kind::mask && !(first >= 0 && first <= 1))
    throw UsageError("is a mask, whose probability must be from 0 to 1");
}

// A limit on the whole tensor alone would otherwise leave each element exact.
Limit settle_limit(Limit limit) {
  constexpr double kElementOverWhole = 10;
  if (limit.ulps == 0 && limit.relative == 0 && limit.rms_fraction == 0)
    limit.relative = limit.rms_fraction = kElementOverWhole * limit.rel_l2;
  return limit;
}

void settle_tensor(TensorSpec& spec) {
  check_extents(spec);
  check_strides(spec);
  Values& values = spec.values;
  if (spec.is_read() && !values.generate && values.distribution.kind == Distribution::Kind::usual)
    values.distribution = usual_values(spec.dtype);
  check_values(spec);
  if (!(spec.touched_bytes >= 0)) throw UsageError("touches a negative number of bytes");
  if (spec.generate_changed && spec.role != Role::weight)
    throw UsageError("is declared as changing, which only a weight can be");
  spec.limit = settle_limit(spec.limit);
}

}  // namespace

std::optional<DType> find_dtype(std::string_view name) {
  std::string wanted = lower(name);
  if (wanted.starts_with("torch.")) wanted.erase(0, wanted.find('.') + 1);
  for (int index = 0; index < KB_DTYPE_COUNT; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (wanted == name_of(dtype) || contains(split(spellings_of(dtype).others, " "), wanted)) return dtype;
  }
  return std::nullopt;
}

std::string stored_name(DType dtype) { return spellings_of(dtype).stored; }

std::optional<DType> dtype_stored_as(std::string_view name) {
  const auto* found = std::ranges::find(kSpellings, name, &Spellings::stored);
  if (name.empty() || found == kSpellings.end()) return std::nullopt;
  return static_cast<DType>(found - kSpellings.begin());
}

std::string torch_name(DType dtype) { return split(spellings_of(dtype).others, " ").front(); }

Problem settle(Problem problem, bool needs_output) {
  Names seen;
  for (TensorSpec& spec : problem.tensors) {
    if (spec.name.empty()) throw UsageError("a tensor needs a name");
    if (contains(seen, spec.name)) throw UsageError("tensor ", spec.name, " is declared twice");
    seen.push_back(spec.name);
    try {
      settle_tensor(spec);
    } catch (const UsageError& error) {
      throw UsageError("tensor ", spec.name, " ", extents_text(spec.extents), " ", error.what());
    }
  }
  if (needs_output && std::ranges::none_of(problem.tensors, &TensorSpec::is_written))
    throw UsageError("it declares no output to check");
  return problem;
}

Extents row_major_strides(const Extents& extents) {
  Extents strides(extents.size());
  std::exclusive_scan(extents.rbegin(), extents.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

Extents strides_of(const TensorSpec& spec) {
  return spec.strides.empty() ? row_major_strides(spec.extents) : spec.strides;
}

bool is_row_major(const TensorSpec& spec) { return strides_of(spec) == row_major_strides(spec.extents); }

size_t span_bytes(const TensorSpec& spec) {
  const Extents strides = strides_of(spec);
  int64_t last = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) last += (spec.extents[axis] - 1) * strides[axis];
  return bytes_of(spec.dtype, last + 1);
}

size_t touched_bytes(const TensorSpec& spec) {
  const auto all = static_cast<double>(spec.bytes());
  return static_cast<size_t>(spec.touched_bytes > 0 ? std::min(spec.touched_bytes, all) : all);
}

size_t bytes_read(const Problem& problem) {
  if (problem.stated_bytes > 0) return static_cast<size_t>(problem.stated_bytes) - bytes_written(problem);
  size_t total = 0;
  for (const TensorSpec& tensor : problem.tensors) total += tensor.is_read() ? touched_bytes(tensor) : 0;
  return total;
}

size_t bytes_written(const Problem& problem) {
  size_t total = 0;
  for (const TensorSpec& tensor : problem.tensors) total += tensor.is_written() ? touched_bytes(tensor) : 0;
  return problem.stated_bytes > 0 ? std::min(total, static_cast<size_t>(problem.stated_bytes)) : total;
}

Tensor laid_out(const TensorSpec& spec, void* data) {
  return {spec.name, Part::given, spec.dtype, spec.extents, strides_of(spec), data, nullptr, spec.role};
}

Tensor row_major(const TensorSpec& spec, Part part, Output view) {
  return {spec.name, part,       view.dtype, spec.extents, row_major_strides(spec.extents),
          view.data, view.slack, spec.role};
}

std::string element_name(const TensorSpec& spec, int64_t index) {
  Extents position(spec.extents.size());
  for (size_t axis = position.size(); axis-- > 0; index /= spec.extents[axis])
    position[axis] = index % spec.extents[axis];
  return spec.name + extents_text(position);
}

std::string extents_text(const Extents& extents) {
  Names numbers;
  for (const int64_t extent : extents) numbers.push_back(std::to_string(extent));
  return concat('[', join(numbers, ","), ']');
}

StridedLayout::StridedLayout(const TensorSpec& spec)
    : axes(static_cast<int>(spec.extents.size())),
      element_bytes(size_of(spec.dtype)),
      count(static_cast<int64_t>(spec.bytes()) / element_bytes) {
  std::ranges::copy(spec.extents, extents);
  std::ranges::copy(strides_of(spec), strides);
  if (!is_packed(spec.dtype)) return;
  extents[axes - 1] /= 2;
  for (int axis = 0; axis < axes - 1; ++axis) strides[axis] /= 2;
}

}  // namespace kbench
