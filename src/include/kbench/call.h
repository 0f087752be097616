// The argument of every function of a family or an implementation.
#pragma once

#include <functional>

#include "kbench/problem.h"
#include "kbench/views.h"

namespace kb {

// Untimed work for one copy of the tensors: finding them, tensor maps, transformed weights.
using Bind = std::function<Launch(const Call&)>;

// A state tensor has a `given` and a `result` part in an oracle. An implementation sees only `given` ones.
enum class Part { given, result, expected };

struct Tensor {
  std::string name;
  Part part = Part::given;
  DType dtype = DType::f32;
  Extents extents{};
  Extents strides{};
  void* data = nullptr;
  float* slack = nullptr;
  Role role = Role::input;
};

// What kbench fills a Call with.
struct Arguments {
  Dims dims{};
  std::vector<Tensor> tensors{};
  int capability = 0;
  int multiprocessors = 0;
  size_t l2_bytes = 0;
  Stream stream = nullptr;
  void* workspace = nullptr;
  void* prepared = nullptr;
  std::string precision{};
  uint64_t seed = 0;
  bool require_fused = false;
  std::function<void*(size_t bytes)> allocate{};
  std::function<void(Output, Input, int64_t count)> convert{};  // stays on kbench's side of the ABI
  std::function<size_t(const std::vector<Bind>& candidates)> fastest{};
};

// A mistaken name or type throws, and the row reports it.
class Call {
 public:
  explicit Call(Arguments arguments);

  const Arguments& arguments() const { return arguments_; }

  const Dims& dims() const { return arguments_.dims; }
  int64_t size(std::string_view name) const { return dims().size(name); }
  double real(std::string_view name) const { return dims().real(name); }
  bool flag(std::string_view name) const { return dims().flag(name); }
  const std::string& choice(std::string_view name) const { return dims().choice(name); }

  bool has(std::string_view name) const;
  DType dtype(std::string_view name) const;
  int64_t extent(std::string_view name, int axis) const;
  int64_t stride(std::string_view name, int axis) const;

  // T may be void, for a tensor of any dtype.
  template <class T = void>
  T* tensor(std::string_view name) const {
    if constexpr (std::is_void_v<T>) {
      return require(name).data;
    } else {
      return static_cast<T*>(require(name, dtype_of<T>()).data);
    }
  }

  // Null for a tensor that this shape does not have.
  template <class T = void>
  T* optional(std::string_view name) const {
    return has(name) ? tensor<T>(name) : nullptr;
  }

  // For oracles, generators and comparisons. A view is empty where this shape has no such tensor.
  Input in(std::string_view name) const;
  Input result(std::string_view name) const;
  Input expected(std::string_view name) const;
  Output out(std::string_view name) const;

  // Null where the tensors are in host memory.
  Stream stream() const { return arguments_.stream; }
  int capability() const { return arguments_.capability; }
  int multiprocessors() const { return arguments_.multiprocessors; }
  size_t l2_bytes() const { return arguments_.l2_bytes; }
  const std::string& precision() const { return arguments_.precision; }
  uint64_t seed() const { return arguments_.seed; }
  bool require_fused() const { return arguments_.require_fused; }

  template <class T = void>
  T* workspace() const {
    return static_cast<T*>(arguments_.workspace);
  }
  template <class T = void>
  T* prepared() const {
    return static_cast<T*>(arguments_.prepared);
  }

  // Memory that lasts until the oracle's, generator's or comparison's work is done.
  template <class T>
  T* scratch(int64_t count) const {
    if (!arguments_.allocate) throw std::logic_error("an implementation gets memory by workspace_bytes");
    return static_cast<T*>(arguments_.allocate(count * sizeof(T)));
  }

  // In `plan`: the one of `choices` for which the Bind from bind_for(choice) times best.
  template <class Choice, class BindFor>
  Choice fastest(const std::vector<Choice>& choices, const BindFor& bind_for) const {
    if (!arguments_.fastest) throw std::logic_error("only `plan` can time candidates");
    if (choices.empty()) throw Unsupported("it has no candidate for this shape");
    std::vector<Bind> candidates;
    for (const Choice& choice : choices) candidates.push_back(bind_for(choice));
    return choices[arguments_.fastest(candidates)];
  }

 private:
  const Tensor* find(std::string_view name) const;
  const Tensor* find(std::string_view name, Part part) const;
  const Tensor& require(std::string_view name) const;
  const Tensor& require(std::string_view name, DType wanted) const;
  Input view(std::string_view name, Part part) const;

  Arguments arguments_;
};

}  // namespace kb
