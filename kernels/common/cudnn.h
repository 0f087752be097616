// cuDNN's graphs of operations, through its backend API. The library is loaded on first use.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/cudnn_abi.h"
#include "kbench/family.h"

namespace kb::cudnn {

// As much as any plan may use. It must be known before there is a GPU to plan for.
constexpr size_t kWorkspaceBytes = size_t{64} << 20;

// Empty where a recent enough cuDNN can be loaded.
Reason why_missing();
std::string version();

using Descriptor = std::shared_ptr<void>;

// Every tensor has four axes.
struct Node {
  Descriptor descriptor;
  Extents extents;
};

// A tensor in device memory.
struct Stored {
  DType dtype;
  Extents extents;
  Extents strides;
  std::function<void*(const Call&)> address;
};

// Where an operation's result goes: to memory, or by default nowhere, as a value of this dtype.
struct Result {
  DType dtype = DType::f32;
  std::optional<Stored> stored{};
};

// Tensors that say how much of each matrix in a batch counts.
struct MatmulLengths {
  std::optional<Node> m{};
  std::optional<Node> n{};
  std::optional<Node> k{};
};

class Graph {
 public:
  Node input(const Stored& stored);
  Node constant(float value);
  Node constant(int value);

  // The result has the extents of the first operand. Arithmetic is in fp32, or for an integer or boolean
  // result in that type.
  Node pointwise(Constant mode, const std::vector<Node>& operands, const Result& result = {});
  Node indices(const Node& like, int axis, DType dtype = DType::i32);
  Node reduce_rows(Constant reduction, const Node& values);
  Node matmul(const Node& a, const Node& b, const MatmulLengths& lengths, const Result& result = {});

  // The pages that `table` lists, as one tensor of `gathered`'s dtype, extents and strides.
  Node gather_pages(const Node& cache, const Node& lengths, const Node& table, const Stored& gathered);

  // Races the engines that cuDNN's heuristics suggest. Throws Unsupported if there is none.
  Plan plan(const Call& row) const;

 private:
  // What a call passes for each tensor that is not virtual.
  struct Argument {
    int64_t id;
    std::function<void*(const Call&)> address;
  };
  enum class Place { memory, host_value, nowhere };

  Node add_tensor(const Stored& spec, Place place);
  Node add_result(const Extents& extents, const Result& result);
  template <class T>
  Node add_constant(T value);

  std::vector<Descriptor> operations_;
  std::vector<Argument> arguments_;
  int64_t tensors_ = 0;
};

}  // namespace kb::cudnn
