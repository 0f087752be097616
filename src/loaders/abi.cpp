#include "loaders/abi.h"

#include <dlfcn.h>

#include "kbench/detail/marshal.h"

namespace kbench {
namespace {

using kb::abi::raise;
using kb::abi::read_fields;
using kb::abi::read_list;
using kb::abi::read_sized;
using kb::abi::read_text;

static_assert(KB_ROLE_STATE == static_cast<int>(Role::state) &&
              KB_PART_EXPECTED == static_cast<int>(Part::expected) &&
              KB_VALUES_MASK == static_cast<int>(Distribution::Kind::mask) &&
              KB_UNIT_TENSOR_CORES == static_cast<int>(Unit::Kind::tensor_cores));

// A kb_call, and all that it points to.
class RawCall {
 public:
  explicit RawCall(const Call& call);
  RawCall(const RawCall&) = delete;
  RawCall& operator=(const RawCall&) = delete;

  const kb_call* get() const { return &raw_; }

 private:
  Arguments arguments_;
  kb::abi::Storage storage_;
  kb_call raw_{};
};

// Owns a kb_function.
class Function {
 public:
  explicit Function(const kb_function& raw)
      : raw_(new kb_function(raw), [](const kb_function* owned) {
          if (owned->release != nullptr) owned->release(owned->self);
          delete owned;
        }) {}

  explicit operator bool() const { return raw_->run != nullptr; }

  const void* run(const kb_call* call) const {
    const void* result = nullptr;
    raise(raw_->run(raw_->self, call, &result));
    return result;
  }

  void operator()(const Call& call) const { run(RawCall(call).get()); }

  template <class Result>
  const Result* ask(const Call& call) const {
    const void* result = run(RawCall(call).get());
    if (result == nullptr) throw DeviceFault("a function of the library gave no result");
    return static_cast<const Result*>(result);
  }

  // Empty if there is no function.
  std::function<void(const Call&)> action() const {
    if (!*this) return {};
    return *this;
  }

 private:
  std::shared_ptr<const kb_function> raw_;
};

Bind import_bind(const kb_function& raw) {
  return [bind = Function(raw)](const Call& call) -> Launch {
    return [launch = Function(*bind.ask<kb_function>(call))] { launch.run(nullptr); };
  };
}

const kb_error* allocate_for_library(void* host, size_t bytes, void** memory) {
  return kb::abi::guarded([&] { *memory = static_cast<Arguments*>(host)->allocate(bytes); });
}

const kb_error* race_for_library(void* host, const kb_function* binds, size_t count, size_t* winner) {
  return kb::abi::guarded([&] {
    std::vector<Bind> candidates(count);
    std::transform(binds, binds + count, candidates.begin(), import_bind);
    *winner = static_cast<Arguments*>(host)->fastest(candidates);
  });
}

RawCall::RawCall(const Call& call) : arguments_(call.arguments()) {
  const auto write_tensor = [](const Tensor& tensor) {
    return kb_tensor{sizeof(kb_tensor),
                     tensor.name.c_str(),
                     static_cast<int32_t>(tensor.part),
                     static_cast<int32_t>(tensor.dtype),
                     tensor.extents.size(),
                     tensor.extents.data(),
                     tensor.strides.data(),
                     tensor.data,
                     tensor.slack,
                     static_cast<int32_t>(tensor.role)};
  };
  raw_ = {.size = sizeof(kb_call),
          .dims = kb::abi::write_fields(arguments_.dims, storage_),
          .tensors = storage_.list(arguments_.tensors, write_tensor),
          .capability = arguments_.capability,
          .multiprocessors = arguments_.multiprocessors,
          .l2_bytes = arguments_.l2_bytes,
          .stream = arguments_.stream,
          .workspace = arguments_.workspace,
          .prepared = arguments_.prepared,
          .precision = arguments_.precision.c_str(),
          .seed = arguments_.seed,
          .require_fused = arguments_.require_fused ? 1 : 0,
          .host = &arguments_,
          .allocate = arguments_.allocate ? allocate_for_library : nullptr,
          .fastest = arguments_.fastest ? race_for_library : nullptr};
}

template <class Enum>
Enum read_enum(int32_t value, int32_t last, const char* what) {
  if (value < 0 || value > last)
    throw UsageError("it uses ", what, " that this kbench does not know: upgrade kbench");
  return static_cast<Enum>(value);
}

TensorSpec read_tensor_spec(const kb_tensor_spec& raw) {
  Values values = Distribution{read_enum<Distribution::Kind>(raw.values, KB_VALUES_MASK, "a distribution"),
                               raw.values_first, raw.values_second};
  values.generate = Function(raw.generate).action();
  return {.name = read_text(raw.name),
          .dtype = read_enum<DType>(raw.dtype, KB_DTYPE_COUNT - 1, "a dtype"),
          .extents = {raw.extents, raw.extents + raw.axes},
          .role = read_enum<Role>(raw.role, KB_ROLE_STATE, "a role"),
          .values = values,
          .limit = {raw.ulps, raw.relative, raw.rms_fraction, raw.floor_cap, raw.rel_l2,
                    raw.has_open_elements != 0, raw.own_comparison != 0},
          .strides = raw.strides == nullptr ? Extents{} : Extents(raw.strides, raw.strides + raw.axes),
          .touched_bytes = raw.touched_bytes,
          .range = {raw.range_low, raw.range_high, raw.range_least_rms},
          .generate_changed = Function(raw.generate_changed).action()};
}

std::vector<Variant> read_variants(kb_list list) {
  std::vector<Variant> variants;
  for (const kb_variant& raw : read_list<kb_variant>(list))
    variants.push_back({read_text(raw.name), read_fields(raw.dims)});
  return variants;
}

Problem read_problem(const kb_problem* source) {
  const auto raw = read_sized<kb_problem>(source);
  Problem problem{.tensors = {},
                  .flops = raw.flops,
                  .unit = {read_enum<Unit::Kind>(raw.unit, KB_UNIT_TENSOR_CORES, "a unit"),
                           read_enum<DType>(raw.unit_dtype, KB_DTYPE_COUNT - 1, "a dtype")},
                  .steps = raw.steps,
                  .parts = read_variants(raw.parts),
                  .extra_checks = read_variants(raw.extra_checks)};
  for (const kb_tensor_spec& spec : read_list<kb_tensor_spec>(raw.tensors))
    problem.tensors.push_back(read_tensor_spec(spec));
  return settle(std::move(problem));
}

Oracle import_oracle(const kb_function& raw) {
  const Function oracle(raw);
  if (!oracle) return {};
  return [oracle](const Call& call) {
    oracle(call);
    return OracleReport{};
  };
}

std::function<Plan(const Call&)> import_plan(const kb_implementation& raw) {
  const Function launch(raw.launch);
  const Function plan(raw.plan);
  if (bool(launch) == bool(plan))
    throw UsageError("an implementation needs exactly one of launch, bind and plan");
  if (plan) {
    return [plan](const Call& row) {
      const auto chosen = read_sized<kb_plan>(plan.ask<kb_plan>(row));
      return Plan{import_bind(chosen.bind), read_fields(chosen.details)};
    };
  }
  const Bind bind = [launch](const Call& call) -> Launch {
    return [launch, bound = std::make_shared<RawCall>(call)] { launch.run(bound->get()); };
  };
  return [bind](const Call&) { return Plan{bind}; };
}

}  // namespace

DeclaredImplementation import_implementation(const kb_implementation* source) {
  const auto raw = read_sized<kb_implementation>(source);
  const auto needs = [supports = Function(raw.supports), workspace = Function(raw.workspace_bytes),
                      prepared = Function(raw.prepared_bytes)](const Call& call) {
    if (supports) supports(call);
    return MemoryNeeds{workspace ? *workspace.ask<size_t>(call) : 0,
                       prepared ? *prepared.ask<size_t>(call) : 0};
  };
  const std::string kind = read_text(raw.kind);
  return {{.name = read_text(raw.name),
           .summary = read_text(raw.summary),
           .plan = import_plan(raw),
           .needs = needs,
           .precision = read_text(raw.precision),
           .default_baseline = read_text(raw.baseline),
           .kind = kind.empty() ? ImplementationKind::plain : parse_enum<ImplementationKind>(kind)},
          read_text(raw.kernel),
          raw.on_request != 0};
}

DeclaredFamily import_family(const kb_family* source) {
  const auto raw = read_sized<kb_family>(source);
  const Function describe(raw.describe);
  DeclaredFamily declared{{.name = read_text(raw.name),
                           .summary = read_text(raw.summary),
                           .dims = parse_dim_specs(read_text(raw.dims)),
                           .describe = {},
                           .oracle = import_oracle(raw.oracle),
                           .oracle_fp32 = import_oracle(raw.oracle_fp32),
                           .implementations = {},
                           .shape_table = read_text(raw.shapes),
                           .compare = Function(raw.compare).action()},
                          {}};
  Family& family = declared.family;
  if (family.name.empty() || family.shape_table.empty() || !describe || !family.oracle ||
      raw.implementations.count == 0)
    throw UsageError("a family needs a name, shapes, describe, an oracle and an implementation");
  family.describe = [describe](const Dims& dims, std::string_view precision) {
    return read_problem(describe.ask<kb_problem>(Call({.dims = dims, .precision = std::string(precision)})));
  };
  if (const Function inspect(raw.inspect); inspect)
    family.inspect = [inspect](const Call& call) { return read_fields(*inspect.ask<kb_list>(call)); };
  for (const kb_implementation& own : read_list<kb_implementation>(raw.implementations))
    declared.implementations.push_back(import_implementation(&own));
  return declared;
}

Exports import_exports(void* library) {
  if (void* get = dlsym(library, "kb_get_family"))
    return {.family = import_family(reinterpret_cast<decltype(&kb_get_family)>(get)())};
  if (void* get = dlsym(library, "kb_get_implementation"))
    return {.implementation =
                import_implementation(reinterpret_cast<decltype(&kb_get_implementation)>(get)())};
  throw UsageError("the symbol kb_get_implementation is missing, and so is kb_get_family");
}

}  // namespace kbench
