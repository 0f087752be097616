#include "loaders/abi1.h"

#include <dlfcn.h>

#include <list>

#include "kbench/marshal.h"
#include "kbench/plugin.h"

namespace kbench {
namespace {

using kb::abi::read_text;

static_assert(KBENCH_F64 == static_cast<int>(DType::f64) && KBENCH_E4M3 == static_cast<int>(DType::e4m3));
static_assert(KBENCH_STATE == static_cast<int>(Role::state) &&
              KBENCH_WEIGHT == static_cast<int>(Role::weight));

double number_of(const Value& value) {
  return std::visit(
      [](const auto& held) -> double {
        if constexpr (std::is_arithmetic_v<std::decay_t<decltype(held)>>) return static_cast<double>(held);
        return 0;
      },
      value);
}

// A kbench_call, and all that it points to.
class RawCall {
 public:
  explicit RawCall(const Arguments& arguments) {
    const auto keep = [&](const std::string& text) { return texts_.emplace_back(text).c_str(); };
    for (const auto& [name, value] : arguments.dims)
      dims_.push_back({keep(name), number_of(value), keep(to_text(value))});
    for (const Tensor& tensor : arguments.tensors) {
      if (tensor.dtype > DType::f64 || tensor.strides != row_major_strides(tensor.extents)) {
        throw Unsupported(
            "tensor ", tensor.name,
            " has a dtype or strides that <kbench/plugin.h> cannot describe: ", "include <kbench/kbench.h>");
      }
      tensors_.push_back({keep(tensor.name),
                          tensor.data,
                          static_cast<kbench_dtype>(tensor.dtype),
                          static_cast<int32_t>(tensor.extents.size()),
                          {}});
      std::ranges::copy(tensor.extents, tensors_.back().extents);
    }
    raw_ = {dims_.data(),
            tensors_.data(),
            static_cast<int32_t>(dims_.size()),
            static_cast<int32_t>(tensors_.size()),
            arguments.capability,
            arguments.multiprocessors,
            arguments.stream,
            arguments.workspace,
            arguments.prepared,
            host_state_.data()};
  }
  RawCall(const RawCall&) = delete;
  RawCall& operator=(const RawCall&) = delete;

  const kbench_call* get() const { return &raw_; }

  void run(kbench_action action, const void* self) const {
    if (const char* reason = action(self, &raw_)) throw DeviceFault(reason);
  }

 private:
  alignas(128) std::array<std::byte, KBENCH_HOST_STATE_BYTES> host_state_{};
  std::list<std::string> texts_;
  std::vector<kbench_dim> dims_;
  std::vector<kbench_tensor> tensors_;
  kbench_call raw_{};
};

TensorSpec to_spec(const kbench_tensor_spec& raw) {
  const kbench_tensor& tensor = raw.tensor;
  if (tensor.name == nullptr || tensor.axes < 0 || tensor.axes > KBENCH_MOST_AXES ||
      tensor.dtype > KBENCH_E4M3) {
    throw UsageError("a tensor needs a name, at most ", KBENCH_MOST_AXES,
                     " axes, and a dtype of f32, bf16, f16 or e4m3; <kbench/kbench.h> has more dtypes");
  }
  return {
      tensor.name,
      static_cast<DType>(tensor.dtype),
      {tensor.extents, tensor.extents + tensor.axes},
      static_cast<Role>(raw.role),
      normal(raw.mean, raw.stddev),
      {.ulps = raw.ulps, .relative = raw.relative, .rms_fraction = raw.rms_fraction, .rel_l2 = raw.rel_l2}};
}

Problem describe(const kbench_family& raw, const Dims& dims) {
  const RawCall call({.dims = dims});
  kbench_problem described{};
  if (const char* reason = raw.describe(raw.self, call.get(), &described)) throw UsageError(reason);
  Problem problem{.tensors = {}, .flops = described.flops};
  for (int i = 0; i < described.tensor_count; ++i) problem.tensors.push_back(to_spec(described.tensors[i]));
  return settle(std::move(problem));
}

// Its oracle sees plain arrays of `real`, and updates state in place.
OracleReport evaluate(const kbench_family& raw, kbench_action oracle, DType real, const Call& call) {
  const std::vector<TensorSpec> specs = describe(raw, call.dims()).tensors;
  Arguments widened = call.arguments();
  widened.tensors.clear();
  for (const TensorSpec& spec : specs) {
    const Output result = call.out(spec.name);
    void* data =
        result && result.dtype == real ? result.data : call.scratch<std::byte>(bytes_of(real, spec.count()));
    if (spec.is_read()) call.arguments().convert({data, real}, call.in(spec.name), spec.count());
    widened.tensors.push_back(row_major(spec, Part::given, {data, real}));
  }
  RawCall(widened).run(oracle, raw.self);
  for (size_t i = 0; i < specs.size(); ++i) {
    const Output result = call.out(specs[i].name);
    if (result && result.dtype != real)
      call.arguments().convert(result, {widened.tensors[i].data, real}, specs[i].count());
  }
  return {};
}

DeclaredImplementation adapt(const kbench_implementation& raw) {
  if (raw.launch == nullptr) throw UsageError("an implementation has no launch function");
  const Bind bind = [raw](const Call& call) -> Launch {
    const auto bound = std::make_shared<RawCall>(call.arguments());
    if (raw.prepare != nullptr) bound->run(raw.prepare, raw.self);
    return [bound, raw] { bound->run(raw.launch, raw.self); };
  };
  const auto needs = [raw](const Call& call) {
    const RawCall shape(call.arguments());
    if (const char* reason = raw.supports == nullptr ? nullptr : raw.supports(raw.self, shape.get()))
      throw Unsupported(reason);
    const auto ask = [&](auto bytes) { return bytes == nullptr ? 0 : bytes(raw.self, shape.get()); };
    return MemoryNeeds{ask(raw.workspace_bytes), ask(raw.prepared_bytes)};
  };
  return {
      {read_text(raw.name), "", [bind](const Call&) { return Plan{bind}; }, needs, read_text(raw.precision)},
      read_text(raw.kernel)};
}

DeclaredFamily adapt(const kbench_family& raw) {
  if (raw.name == nullptr || raw.dims == nullptr || raw.shapes == nullptr || raw.describe == nullptr ||
      raw.oracle == nullptr || raw.implementation_count < 1) {
    throw UsageError("a family needs a name, dims, shapes, describe, an oracle and an implementation");
  }
  DeclaredFamily declared{
      {.name = raw.name,
       .summary = "",
       .dims = parse_dim_specs(raw.dims),
       .describe = [raw](const Dims& dims, std::string_view) { return describe(raw, dims); },
       .oracle = [raw](const Call& call) { return evaluate(raw, raw.oracle, DType::f64, call); },
       .oracle_fp32 = {},
       .implementations = {},
       .shape_table = raw.shapes},
      {}};
  if (raw.oracle_fp32 != nullptr)
    declared.family.oracle_fp32 = [raw](const Call& call) {
      return evaluate(raw, raw.oracle_fp32, DType::f32, call);
    };
  for (int i = 0; i < raw.implementation_count; ++i)
    declared.implementations.push_back(adapt(raw.implementations[i]));
  return declared;
}

}  // namespace

Exports import_abi1(void* library) {
  if (void* get = dlsym(library, "kbench_get_family"))
    return {.family = adapt(*reinterpret_cast<decltype(&kbench_get_family)>(get)())};
  if (void* get = dlsym(library, "kbench_get_implementation"))
    return {.implementation = adapt(*reinterpret_cast<decltype(&kbench_get_implementation)>(get)())};
  throw UsageError("the symbol kbench_get_implementation is missing, and so is kbench_get_family");
}

}  // namespace kbench
