// Turns a Family or an Implementation into the C ABI's structs. No part of the API.
#pragma once

#include "kbench/cuda_check.h"
#include "kbench/detail/marshal.h"
#include "kbench/publish.h"

namespace kb::abi {

// From here to the `write` overloads, each can need any other.
inline kb_function write(const Launch& launch, Storage& storage);
inline kb_plan write(const Plan& plan, Storage& storage);
inline kb_problem write(const Problem& problem, Storage& storage);
inline kb_list write(const Details& details, Storage& storage) { return write_fields(details, storage); }
inline size_t write(size_t bytes, Storage& /*storage*/) { return bytes; }
inline Call read_call(const kb_call* source);

// A library has a CUDA runtime of its own, and only that one knows of a launch that it refused.
inline void check_launches(const void* stream) {
  if (stream != nullptr) check(cudaGetLastError(), "launching a kernel");
}

template <class Result>
kb_function write_function(const std::function<Result(const Call&)>& function) {
  using Function = std::function<Result(const Call&)>;
  if (!function) return {};
  const auto run = [](void* self, const kb_call* raw, const void** result) {
    return guarded([&] {
      if constexpr (std::is_void_v<Result>) {
        (*static_cast<Function*>(self))(read_call(raw));
        check_launches(raw->stream);
      } else {
        const Result value = (*static_cast<Function*>(self))(read_call(raw));
        check_launches(raw->stream);
        thread_local Storage storage;
        storage = {};
        *result = storage.keep(write(value, storage));
      }
    });
  };
  return {new Function(function), run, [](void* self) { delete static_cast<Function*>(self); }};
}

inline kb_function write_bind(const Bind& bind) {
  return write_function<Launch>([bind](const Call& call) -> Launch {
    return [launch = bind(call), stream = call.stream()] {
      launch();
      check_launches(stream);
    };
  });
}

inline Call read_call(const kb_call* source) {
  const auto raw = read_sized<kb_call>(source);
  Arguments arguments{.dims = read_fields(raw.dims),
                      .capability = raw.capability,
                      .multiprocessors = raw.multiprocessors,
                      .l2_bytes = raw.l2_bytes,
                      .stream = static_cast<Stream>(raw.stream),
                      .workspace = raw.workspace,
                      .prepared = raw.prepared,
                      .precision = read_text(raw.precision),
                      .seed = raw.seed,
                      .require_fused = raw.require_fused != 0};
  for (const kb_tensor& tensor : read_list<kb_tensor>(raw.tensors)) {
    if (tensor.dtype >= KB_DTYPE_COUNT)
      throw Unsupported("tensor ", tensor.name, " has a dtype newer than its header: build it again");
    arguments.tensors.push_back({tensor.name, static_cast<Part>(tensor.part),
                                 static_cast<DType>(tensor.dtype),
                                 Extents(tensor.extents, tensor.extents + tensor.axes),
                                 Extents(tensor.strides, tensor.strides + tensor.axes), tensor.data,
                                 tensor.slack, static_cast<Role>(tensor.role)});
  }
  if (raw.allocate != nullptr) {
    arguments.allocate = [raw](size_t bytes) {
      void* memory = nullptr;
      raise(raw.allocate(raw.host, bytes, &memory));
      return memory;
    };
  }
  if (raw.fastest != nullptr) {
    arguments.fastest = [raw](const std::vector<Bind>& candidates) {
      std::vector<kb_function> binds;
      for (const Bind& candidate : candidates) binds.push_back(write_bind(candidate));
      size_t winner = 0;
      raise(raw.fastest(raw.host, binds.data(), binds.size(), &winner));
      return winner;
    };
  }
  return Call(std::move(arguments));
}

inline kb_function write(const Launch& launch, Storage& /*storage*/) {
  return {new Launch(launch),
          [](void* self, const kb_call*, const void**) { return guarded(*static_cast<Launch*>(self)); },
          [](void* self) { delete static_cast<Launch*>(self); }};
}

inline kb_plan write(const Plan& plan, Storage& storage) {
  return {sizeof(kb_plan), write_bind(plan.bind), write_fields(plan.details, storage)};
}

inline kb_tensor_spec write(const TensorSpec& spec, Storage& storage) {
  if (!spec.strides.empty() && spec.strides.size() != spec.extents.size())
    throw UsageError("tensor ", spec.name, " needs a stride for each of its ", spec.extents.size(), " axes");
  return {.size = sizeof(kb_tensor_spec),
          .name = storage.text(spec.name),
          .dtype = static_cast<int32_t>(spec.dtype),
          .role = static_cast<int32_t>(spec.role),
          .axes = spec.extents.size(),
          .extents = storage.keep(spec.extents)->data(),
          .strides = spec.strides.empty() ? nullptr : storage.keep(spec.strides)->data(),
          .values = static_cast<int32_t>(spec.values.distribution.kind),
          .values_first = spec.values.distribution.first,
          .values_second = spec.values.distribution.second,
          .generate = write_function(spec.values.generate),
          .ulps = spec.limit.ulps,
          .relative = spec.limit.relative,
          .rms_fraction = spec.limit.rms_fraction,
          .floor_cap = spec.limit.floor_cap,
          .rel_l2 = spec.limit.rel_l2,
          .has_open_elements = spec.limit.has_open_elements,
          .own_comparison = spec.limit.own_comparison,
          .touched_bytes = spec.touched_bytes,
          .range_low = spec.range.low,
          .range_high = spec.range.high,
          .range_least_rms = spec.range.least_rms,
          .generate_changed = write_function(spec.generate_changed)};
}

inline kb_problem write(const Problem& problem, Storage& storage) {
  const auto write_variant = [&](const Variant& variant) {
    return kb_variant{sizeof(kb_variant), storage.text(variant.name), write_fields(variant.dims, storage)};
  };
  return {
      .size = sizeof(kb_problem),
      .tensors = storage.list(problem.tensors, [&](const TensorSpec& spec) { return write(spec, storage); }),
      .flops = problem.flops,
      .unit = static_cast<int32_t>(problem.unit.kind),
      .unit_dtype = static_cast<int32_t>(problem.unit.dtype),
      .steps = problem.steps,
      .parts = storage.list(problem.parts, write_variant),
      .extra_checks = storage.list(problem.extra_checks, write_variant)};
}

// Empty unless there is exactly one of the three ways to run it.
inline std::function<Plan(const Call&)> plan_of(const Implementation& own) {
  if (int{bool(own.launch)} + int{bool(own.bind)} + int{bool(own.plan)} != 1) return {};
  if (own.plan) return own.plan;
  if (own.bind) return [bind = own.bind](const Call&) { return Plan{bind}; };
  return [launch = own.launch](const Call&) {
    return Plan{[launch](const Call& call) -> Launch { return [launch, call] { launch(call); }; }};
  };
}

inline kb_implementation write(const Implementation& own, Storage& storage) {
  const auto require_support = [supports = own.supports](const Call& call) {
    if (const Reason reason = supports ? supports(call) : Reason(); !reason.text.empty())
      throw Unsupported(reason.text);
  };
  return {.size = sizeof(kb_implementation),
          .kernel = storage.text(own.kernel),
          .name = storage.text(own.name),
          .summary = storage.text(own.summary),
          .launch = {},
          .plan = write_function(plan_of(own)),
          .supports = write_function<void>(require_support),
          .workspace_bytes = write_function(own.workspace_bytes),
          .prepared_bytes = write_function(own.prepared_bytes),
          .precision = storage.text(own.precision),
          .kind = storage.text(own.kind),
          .baseline = storage.text(own.baseline),
          .on_request = own.on_request};
}

inline kb_family write(const Family& own, Storage& storage) {
  return {.size = sizeof(kb_family),
          .name = storage.text(own.name),
          .summary = storage.text(own.summary),
          .dims = storage.text(own.dims),
          .shapes = storage.text(own.shapes),
          .describe = write_function(own.describe),
          .oracle = write_function(own.oracle),
          .oracle_fp32 = write_function(own.oracle_fp32),
          .compare = write_function(own.compare),
          .inspect = write_function(own.inspect),
          .implementations = storage.list(own.implementations,
                                          [&](const Implementation& one) { return write(one, storage); })};
}

template <class Declared>
auto* write_to_keep(const Declared& declared) {
  thread_local Storage storage;
  storage = {};
  return storage.keep(write(declared, storage));
}

KB_DEFINITION const kb_implementation* publish(const Implementation& declared) {
  return write_to_keep(declared);
}
KB_DEFINITION const kb_family* publish(const Family& declared) { return write_to_keep(declared); }

}  // namespace kb::abi
