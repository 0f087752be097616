#include "common/cudnn.h"

#include <dlfcn.h>

#include <algorithm>

#include "common/handle.h"

namespace kb::cudnn {
namespace {

constexpr const char* kLibraryFile = "libcudnn.so.9";
constexpr size_t kOldestVersion = 91000;  // before it, a mask cannot be -inf
constexpr int kMaxEngines = 4;            // each may take a second to compile

// In a Python process this finds the copy that PyTorch has loaded.
const std::optional<Functions>& loaded_functions() {
  static const auto functions = []() -> std::optional<Functions> {
    void* library = dlopen(kLibraryFile, RTLD_NOW);
    if (library == nullptr) return {};
#define KB_FIND(name) reinterpret_cast<decltype(Functions::name)>(dlsym(library, "cudnn" #name))
    return Functions{
        KB_FIND(GetVersion),          KB_FIND(GetErrorString),          KB_FIND(Create),
        KB_FIND(SetStream),           KB_FIND(BackendCreateDescriptor), KB_FIND(BackendDestroyDescriptor),
        KB_FIND(BackendSetAttribute), KB_FIND(BackendGetAttribute),     KB_FIND(BackendFinalize),
        KB_FIND(BackendExecute)};
#undef KB_FIND
  }();
  return functions;
}

const Functions& api() {
  const std::optional<Functions>& functions = loaded_functions();
  if (!functions) throw Unsupported(kLibraryFile, " was not found: put its folder on LD_LIBRARY_PATH");
  return *functions;
}

void require(int status, const char* doing) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw DeviceFault("cuDNN: ", api().GetErrorString(status), " (", doing, ")");
}

void* handle() {
  return handle_of_current_gpu<void*>([](void** made) { require(api().Create(made), "starting up"); });
}

// Sets a descriptor's attributes. The descriptor keeps alive those that it was given.
class Builder {
 public:
  explicit Builder(Constant type) {
    require(api().BackendCreateDescriptor(type, &raw_), "making a descriptor");
    descriptor_ = {raw_, [given = given_](void* raw) { api().BackendDestroyDescriptor(raw); }};
  }

  template <class T>
  Builder& set(Constant name, Constant type, const std::vector<T>& values) {
    require(api().BackendSetAttribute(raw_, name, type, std::ssize(values),
                                      static_cast<const void*>(values.data())),
            "describing a graph");
    return *this;
  }
  Builder& set(Constant name, Constant type, Constant value) { return set(name, type, std::vector{value}); }
  Builder& set_numbers(Constant name, const Extents& numbers) { return set(name, CUDNN_TYPE_INT64, numbers); }
  Builder& set_flag(Constant name, bool flag) {
    return set(name, CUDNN_TYPE_BOOLEAN, std::vector<uint8_t>{flag});
  }
  Builder& set_handle(Constant name) { return set(name, CUDNN_TYPE_HANDLE, std::vector{handle()}); }

  Builder& set(Constant name, const std::vector<Descriptor>& descriptors) {
    std::vector<void*> raw;
    for (const Descriptor& one : descriptors) raw.push_back(given_->emplace_back(one).get());
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw);
  }
  Builder& set(Constant name, const std::optional<Node>& node) {
    return node ? set(name, std::vector{node->descriptor}) : *this;
  }

  const Descriptor& unfinished() const { return descriptor_; }

  Descriptor finish() const {
    const int status = api().BackendFinalize(raw_);
    if (status != CUDNN_STATUS_SUCCESS)
      throw Unsupported("cuDNN refuses this shape: ", api().GetErrorString(status));
    return descriptor_;
  }

 private:
  void* raw_ = nullptr;
  std::shared_ptr<std::vector<Descriptor>> given_ = std::make_shared<std::vector<Descriptor>>();
  Descriptor descriptor_;
};

Constant data_type(DType dtype) {
  if (dtype == DType::f16) return CUDNN_DATA_HALF;
  if (dtype == DType::bf16) return CUDNN_DATA_BFLOAT16;
  if (dtype == DType::i32) return CUDNN_DATA_INT32;
  return dtype == DType::boolean ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_FLOAT;
}

Builder pointwise_function(Constant mode, DType result) {
  Builder function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  return function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
           data_type(is_integer(result) ? result : DType::f32));
}

Descriptor pointwise_operation(const Builder& function, const std::vector<Node>& operands,
                               const Node& result) {
  constexpr Constant kOperands[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                    CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                    CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  Builder operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function.finish()})
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
  for (size_t i = 0; i < operands.size(); ++i) operation.set(kOperands[i], operands[i]);
  return operation.finish();
}

// The best first.
std::vector<Descriptor> suggested_engines(const Descriptor& graph) {
  const Descriptor heuristics = Builder(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                    .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
                                    .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
                                    .finish();
  const auto ask = [&](std::vector<void*> engines) {
    int64_t count = 0;
    require(api().BackendGetAttribute(heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(engines), &count,
                                      static_cast<void*>(engines.data())),
            "asking for engines");
    return static_cast<size_t>(count);
  };
  std::vector<Descriptor> engines(ask({}));
  std::vector<void*> raw;
  for (Descriptor& engine : engines) {
    engine = Builder(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).unfinished();
    raw.push_back(engine.get());
  }
  engines.resize(std::min(ask(raw), engines.size()));
  return engines;
}

// Null for an engine that cannot run the graph after all, or not in the workspace.
Descriptor compile(const Descriptor& engine) {
  try {
    Descriptor plan = Builder(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                          .set_handle(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
                          .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {engine})
                          .finish();
    int64_t bytes = 0;
    int64_t count = 0;
    require(api().BackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                                      1, &count, &bytes),
            "asking for a plan's workspace");
    return bytes <= int64_t{kWorkspaceBytes} ? plan : nullptr;
  } catch (const Unsupported&) {
    return nullptr;
  }
}

}  // namespace

std::string version() {
  const size_t number = api().GetVersion();
  return concat(number / 10000, '.', number / 100 % 100, '.', number % 100);
}

Reason why_missing() {
  try {
    if (api().GetVersion() >= kOldestVersion) return {};
    return concat("needs cuDNN 9.10 or later, and this is ", version());
  } catch (const Unsupported& missing) {
    return missing.what();
  }
}

Node Graph::add_tensor(const Stored& spec, Place place) {
  const int64_t id = ++tensors_;
  if (place != Place::nowhere) arguments_.push_back({id, spec.address});
  return {Builder(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
              .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(spec.dtype))
              .set_numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, spec.extents)
              .set_numbers(CUDNN_ATTR_TENSOR_STRIDES, spec.strides)
              .set_numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
              .set_numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
              .set_flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL, place == Place::nowhere)
              .set_flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE, place == Place::host_value)
              .finish(),
          spec.extents};
}

Node Graph::add_result(const Extents& extents, const Result& result) {
  if (result.stored) return input(*result.stored);
  const Extents row_major{extents[1] * extents[2] * extents[3], extents[2] * extents[3], extents[3], 1};
  return add_tensor({result.dtype, extents, row_major, {}}, Place::nowhere);
}

template <class T>
Node Graph::add_constant(T value) {
  // Aligned as every tensor is declared to be.
  struct alignas(16) Value {
    T value;
  };
  const auto address = [kept = std::make_shared<Value>(value)](const Call&) -> void* { return kept.get(); };
  return add_tensor({dtype_of<T>(), {1, 1, 1, 1}, {1, 1, 1, 1}, address}, Place::host_value);
}

Node Graph::input(const Stored& stored) { return add_tensor(stored, Place::memory); }
Node Graph::constant(float value) { return add_constant(value); }
Node Graph::constant(int value) { return add_constant(value); }

Node Graph::pointwise(Constant mode, const std::vector<Node>& operands, const Result& result) {
  Node node = add_result(operands.front().extents, result);
  operations_.push_back(pointwise_operation(pointwise_function(mode, result.dtype), operands, node));
  return node;
}

Node Graph::indices(const Node& like, int axis, DType dtype) {
  Node node = add_result(like.extents, {dtype});
  operations_.push_back(pointwise_operation(
      pointwise_function(CUDNN_POINTWISE_GEN_INDEX, dtype).set_numbers(CUDNN_ATTR_POINTWISE_AXIS, {axis}),
      {like}, node));
  return node;
}

Node Graph::reduce_rows(Constant reduction, const Node& values) {
  Node node = add_result({values.extents[0], values.extents[1], values.extents[2], 1}, {});
  const Descriptor function =
      Builder(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, reduction)
          .finish();
  operations_.push_back(Builder(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                            .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, {function})
                            .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, values)
                            .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, node)
                            .finish());
  return node;
}

Node Graph::matmul(const Node& a, const Node& b, const MatmulLengths& lengths, const Result& result) {
  Node node = add_result({a.extents[0], a.extents[1], a.extents[2], b.extents[3]}, result);
  const Descriptor function = Builder(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                                  .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                                  .finish();
  operations_.push_back(Builder(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                            .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, {function})
                            .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
                            .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
                            .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, node)
                            .set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, lengths.m)
                            .set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, lengths.n)
                            .set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, lengths.k)
                            .finish());
  return node;
}

Node Graph::gather_pages(const Node& cache, const Node& lengths, const Node& table, const Stored& gathered) {
  Node node = add_tensor(gathered, Place::nowhere);
  operations_.push_back(Builder(CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR)
                            .set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC, cache)
                            .set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC, lengths)
                            .set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC, table)
                            .set(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC, node)
                            .finish());
  return node;
}

Plan Graph::plan(const Call& row) const {
  const Descriptor graph = Builder(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
                               .set_handle(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)
                               .finish();
  std::vector<Descriptor> plans;
  for (const Descriptor& engine : suggested_engines(graph)) {
    if (plans.size() == kMaxEngines) break;
    if (Descriptor plan = compile(engine)) plans.push_back(std::move(plan));
  }
  if (plans.empty()) throw Unsupported("cuDNN has no engine for this shape");

  const auto bind_for = [&](const Descriptor& plan) -> Bind {
    return [graph, plan, arguments = arguments_](const Call& call) -> Launch {
      Extents ids;
      std::vector<void*> addresses;
      for (const Argument& argument : arguments) {
        ids.push_back(argument.id);
        addresses.push_back(argument.address(call));
      }
      const Descriptor pack =
          Builder(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
              .set_numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
              .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
              .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, std::vector{call.workspace()})
              .finish();
      // The pack points at the constants that `arguments` keeps.
      return [graph, plan, pack, arguments, own = handle(), stream = call.stream()] {
        require(api().SetStream(own, stream), "choosing the stream");
        require(api().BackendExecute(own, plan.get(), pack.get()), "running a graph");
      };
    };
  };
  const Descriptor best = row.fastest(plans, bind_for);
  return {
      bind_for(best),
      {{"cudnn", version()},
       {"cudnn_engine", concat(std::ranges::find(plans, best) - plans.begin() + 1, " of ", plans.size())}}};
}

}  // namespace kb::cudnn
