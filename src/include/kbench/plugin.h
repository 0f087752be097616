/* Version 1 of the ABI and its C++ layer, kept as it is for the sources that were written for it.
 * New sources include <kbench/kbench.h>. */
#ifndef KBENCH_PLUGIN_H
#define KBENCH_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#define KBENCH_ABI_VERSION 1
#define KBENCH_MOST_AXES 8
#define KBENCH_HOST_STATE_BYTES 4096
#define KBENCH_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { KBENCH_F32, KBENCH_BF16, KBENCH_F16, KBENCH_E4M3, KBENCH_F64 } kbench_dtype;
/* A weight is an input that keeps its values for a whole row. State is updated in place. */
typedef enum { KBENCH_INPUT, KBENCH_WEIGHT, KBENCH_OUTPUT, KBENCH_STATE } kbench_role;

typedef struct kbench_dim {
  const char* name;
  double number; /* a size, a real, or a flag as 0 or 1 */
  const char* text;
} kbench_dim;

typedef struct kbench_tensor {
  const char* name;
  void* data; /* row-major and 256-byte aligned; null until there is memory */
  kbench_dtype dtype;
  int32_t axes;
  int64_t extents[KBENCH_MOST_AXES];
} kbench_tensor;

typedef struct kbench_call {
  const kbench_dim* dims;
  const kbench_tensor* tensors;
  int32_t dim_count;
  int32_t tensor_count;
  int32_t capability; /* 90 for sm_90, and 0 on the CPU */
  int32_t multiprocessors;
  void* stream;     /* a cudaStream_t */
  void* workspace;  /* device scratch, which holds garbage when a call starts */
  void* prepared;   /* device memory that keeps what prepare wrote */
  void* host_state; /* KBENCH_HOST_STATE_BYTES that do the same on the host; zero at first */
} kbench_call;

/* Returns null, or a reason that stays valid until the next call. */
typedef const char* (*kbench_action)(const void* self, const kbench_call* call);

/* Only `launch` is required. */
typedef struct kbench_implementation {
  const void* self;
  const char* kernel;    /* the family; null leaves it to --kernel */
  const char* name;      /* only within a family's own list */
  const char* precision; /* for families whose limits depend on it */
  kbench_action launch;  /* enqueues one call on the stream, and nothing else */
  kbench_action supports;
  kbench_action prepare; /* untimed, once for each copy of the tensors; may read weights, but not inputs */
  size_t (*workspace_bytes)(const void* self, const kbench_call* call);
  size_t (*prepared_bytes)(const void* self, const kbench_call* call);
} kbench_implementation;

typedef struct kbench_tensor_spec {
  kbench_tensor tensor;
  kbench_role role;
  double mean, stddev; /* of the normal values that it is seeded with */
  /* An element may be off by ulps * ulp + relative * |expected| + rms_fraction * RMS(expected). */
  double ulps, relative, rms_fraction, rel_l2;
} kbench_tensor_spec;

typedef struct kbench_problem {
  const kbench_tensor_spec* tensors; /* valid until the next call */
  int32_t tensor_count;
  double flops;
} kbench_problem;

typedef struct kbench_family {
  const void* self;
  const char* name;
  const char* dims;   /* as in "R D=4096 eps=1e-5 causal=true dtype=bf16|f32" */
  const char* shapes; /* a shape table, in JSON */
  const char* (*describe)(const void* self, const kbench_call* call, kbench_problem* problem);
  kbench_action oracle;                         /* sees every tensor as f64 */
  kbench_action oracle_fp32;                    /* sees every tensor as f32, for --device cpu */
  const kbench_implementation* implementations; /* the first is the baseline */
  int32_t implementation_count;
} kbench_family;

/* A library exports the first of these, and one of the other two. */
KBENCH_EXPORT uint32_t kbench_abi_version(void);
KBENCH_EXPORT const kbench_implementation* kbench_get_implementation(void);
KBENCH_EXPORT const kbench_family* kbench_get_family(void);

#ifdef __cplusplus
}
#endif

#if defined(__cplusplus) && defined(__CUDACC__)

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace kb {

using bf16 = __nv_bfloat16;
using f16 = __half;
using e4m3 = __nv_fp8_e4m3;

template <class T>
constexpr kbench_dtype dtype_of() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, bf16>) return KBENCH_BF16;
  if constexpr (std::is_same_v<Plain, f16>) return KBENCH_F16;
  if constexpr (std::is_same_v<Plain, e4m3>) return KBENCH_E4M3;
  return std::is_same_v<Plain, float>    ? KBENCH_F32
         : std::is_same_v<Plain, double> ? KBENCH_F64
                                         : kbench_dtype(7);
}

// A mistaken name or type throws, and the row reports it.
class Call {
 public:
  explicit Call(const kbench_call& raw) : raw_(&raw) {}

  int64_t size(std::string_view name) const { return static_cast<int64_t>(dim(name).number); }
  double real(std::string_view name) const { return dim(name).number; }
  bool flag(std::string_view name) const { return dim(name).number != 0; }
  std::string_view choice(std::string_view name) const { return dim(name).text; }

  bool has(std::string_view name) const { return find(raw_->tensors, raw_->tensor_count, name) != nullptr; }
  int64_t extent(std::string_view name, int axis) const { return described(name).extents[axis]; }

  // T may be void, for a tensor of any dtype.
  template <class T>
  T* tensor(std::string_view name) const {
    const kbench_tensor& found = described(name);
    if (!std::is_void_v<T> && found.dtype != dtype_of<T>()) {
      constexpr const char* kNames[] = {"f32", "bf16", "f16", "e4m3", "f64"};
      throw std::invalid_argument("tensor " + std::string(name) + " is " + kNames[found.dtype] +
                                  ", not the type asked for");
    }
    return static_cast<T*>(found.data);
  }

  // Null for a tensor that this shape does not have.
  template <class T>
  T* optional(std::string_view name) const {
    return has(name) ? tensor<T>(name) : nullptr;
  }

  cudaStream_t stream() const { return static_cast<cudaStream_t>(raw_->stream); }
  int capability() const { return raw_->capability; }
  int multiprocessors() const { return raw_->multiprocessors; }

  template <class T>
  T* workspace() const {
    return static_cast<T*>(raw_->workspace);
  }

  template <class T>
  T* prepared() const {
    return static_cast<T*>(raw_->prepared);
  }

  // Where `prepare` leaves such things as tensor maps for `launch`.
  template <class T>
  T& host_state() const {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= KBENCH_HOST_STATE_BYTES &&
                  alignof(T) <= 128);
    return *static_cast<T*>(raw_->host_state);
  }

 private:
  template <class Item>
  static const Item* find(const Item* items, int count, std::string_view name) {
    for (int i = 0; i < count; ++i) {
      if (items[i].name == name) return items + i;
    }
    return nullptr;
  }

  template <class Item>
  static const Item& require(const Item* items, int count, std::string_view name, const char* what) {
    if (const Item* item = find(items, count, name)) return *item;
    std::string message = std::string("there is no ") + what + " " + std::string(name) + "; this shape has";
    for (int i = 0; i < count; ++i) message.append(" ").append(items[i].name);
    throw std::invalid_argument(message);
  }

  const kbench_dim& dim(std::string_view name) const {
    return require(raw_->dims, raw_->dim_count, name, "dimension");
  }
  const kbench_tensor& described(std::string_view name) const {
    return require(raw_->tensors, raw_->tensor_count, name, "tensor");
  }

  const kbench_call* raw_;
};

template <class Body>
__global__ void for_each_kernel(int64_t count, Body body) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) body(index);
}

// Calls a `[=] KB_LAMBDA(int64_t i)` for each i below `count`: a thread each on a GPU, or in a loop on the
// CPU.
#define KB_LAMBDA __host__ __device__
template <class Body>
void for_each(const Call& call, int64_t count, Body body) {
  if (call.capability() == 0) {
    for (int64_t index = 0; index < count; ++index) body(index);
  } else if (count > 0) {
    for_each_kernel<<<static_cast<unsigned>((count + 255) / 256), 256, 0, call.stream()>>>(count, body);
  }
}

// The fields are those of kbench_implementation. Name them in this order.
struct Implementation {
  const char* kernel = nullptr;
  const char* name = nullptr;
  void (*launch)(const Call&) = nullptr;
  const char* (*supports)(const Call&) = nullptr;  // null, or why not
  size_t (*workspace_bytes)(const Call&) = nullptr;
  size_t (*prepared_bytes)(const Call&) = nullptr;
  void (*prepare)(const Call&) = nullptr;
  const char* precision = nullptr;
};

struct Values {
  double mean = 0;
  double stddev = 1;
};

// All zero means exact.
struct Limit {
  double ulps = 0;
  double relative = 0;
  double rms_fraction = 0;
  double rel_l2 = 0;
};

// Names must be string literals.
template <class T>
kbench_tensor_spec declare(kbench_role role, const char* name, const std::vector<int64_t>& extents,
                           Values values, Limit limit) {
  kbench_tensor tensor{name, nullptr, dtype_of<T>(), static_cast<int32_t>(extents.size()), {}};
  for (size_t axis = 0; axis < extents.size() && axis < KBENCH_MOST_AXES; ++axis)
    tensor.extents[axis] = extents[axis];
  return {tensor,     role,           values.mean,        values.stddev,
          limit.ulps, limit.relative, limit.rms_fraction, limit.rel_l2};
}

template <class T>
kbench_tensor_spec input(const char* name, const std::vector<int64_t>& extents, Values values = {}) {
  return declare<T>(KBENCH_INPUT, name, extents, values, {});
}

template <class T>
kbench_tensor_spec output(const char* name, const std::vector<int64_t>& extents, Limit limit) {
  return declare<T>(KBENCH_OUTPUT, name, extents, {}, limit);
}

struct Problem {
  std::vector<kbench_tensor_spec> tensors;
  double flops = 0;
};

// The fields are those of kbench_family. Name them in this order.
struct Family {
  const char* name = nullptr;
  const char* dims = nullptr;
  const char* shapes = nullptr;
  Problem (*describe)(const Call&) = nullptr;
  void (*oracle)(const Call&) = nullptr;
  void (*oracle_fp32)(const Call&) = nullptr;
  std::vector<Implementation> implementations;
};

namespace detail {

// Exceptions stop here, and become the C ABI's reasons.
template <class Work>
const char* guarded(const Work& work) {
  thread_local std::string reason;
  try {
    return work();
  } catch (const std::exception& error) {
    return (reason = error.what()).c_str();
  }
}

template <class Owner, void (*Owner::*kFunction)(const Call&)>
const char* run(const void* self, const kbench_call* call) {
  return guarded([&]() -> const char* {
    (static_cast<const Owner*>(self)->*kFunction)(Call(*call));
    const cudaError_t status = call->capability == 0 ? cudaSuccess : cudaGetLastError();
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
  });
}

template <size_t (*Implementation::*kFunction)(const Call&)>
size_t bytes(const void* self, const kbench_call* call) {
  const auto function = static_cast<const Implementation*>(self)->*kFunction;
  return function == nullptr ? 0 : function(Call(*call));
}

// It tries the sizes as well, since their own entry points cannot give a reason.
inline const char* supports(const void* self, const kbench_call* call) {
  return guarded([&]() -> const char* {
    const auto function = static_cast<const Implementation*>(self)->supports;
    if (const char* reason = function == nullptr ? nullptr : function(Call(*call))) return reason;
    bytes<&Implementation::workspace_bytes>(self, call);
    bytes<&Implementation::prepared_bytes>(self, call);
    return nullptr;
  });
}

inline const char* describe(const void* self, const kbench_call* call, kbench_problem* result) {
  return guarded([&]() -> const char* {
    thread_local Problem problem;
    problem = static_cast<const Family*>(self)->describe(Call(*call));
    *result = {problem.tensors.data(), static_cast<int32_t>(problem.tensors.size()), problem.flops};
    return nullptr;
  });
}

inline kbench_implementation to_abi(const Implementation& own) {
  return {&own,
          own.kernel,
          own.name,
          own.precision,
          own.launch == nullptr ? nullptr : run<Implementation, &Implementation::launch>,
          supports,
          own.prepare == nullptr ? nullptr : run<Implementation, &Implementation::prepare>,
          bytes<&Implementation::workspace_bytes>,
          bytes<&Implementation::prepared_bytes>};
}

inline kbench_family to_abi(const Family& own, std::vector<kbench_implementation>& list) {
  for (const Implementation& implementation : own.implementations) list.push_back(to_abi(implementation));
  return {&own,
          own.name,
          own.dims,
          own.shapes,
          own.describe == nullptr ? nullptr : describe,
          own.oracle == nullptr ? nullptr : run<Family, &Family::oracle>,
          own.oracle_fp32 == nullptr ? nullptr : run<Family, &Family::oracle_fp32>,
          list.data(),
          static_cast<int32_t>(list.size())};
}

}  // namespace detail
}  // namespace kb

// Once in a file: KBENCH_IMPLEMENTATION(.kernel = "geglu", .launch = launch)
#define KBENCH_IMPLEMENTATION(...)                                    \
  uint32_t kbench_abi_version() { return KBENCH_ABI_VERSION; }        \
  const kbench_implementation* kbench_get_implementation() {          \
    static const kb::Implementation own{__VA_ARGS__};                 \
    static const kbench_implementation abi = kb::detail::to_abi(own); \
    return &abi;                                                      \
  }

// Or, for a new operation: KBENCH_FAMILY(.name = "rmsnorm", ...)
#define KBENCH_FAMILY(...)                                          \
  uint32_t kbench_abi_version() { return KBENCH_ABI_VERSION; }      \
  const kbench_family* kbench_get_family() {                        \
    static const kb::Family own{__VA_ARGS__};                       \
    static std::vector<kbench_implementation> list;                 \
    static const kbench_family abi = kb::detail::to_abi(own, list); \
    return &abi;                                                    \
  }

#endif /* the C++ layer */
#endif /* KBENCH_PLUGIN_H */
