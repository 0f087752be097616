// What the harness works out from a tensor's declaration.
#pragma once

#include <optional>

#include "base/text.h"
#include "kbench/call.h"

namespace kbench {

constexpr size_t kMaxAxes = 8;

// A dtype by its own name or any of its usual others: "fp16", "float32", "torch.bfloat16".
std::optional<DType> find_dtype(std::string_view name);
// As safetensors spells it. Empty where it has no such dtype.
std::string stored_name(DType dtype);
std::optional<DType> dtype_stored_as(std::string_view name);
std::string torch_name(DType dtype);
// What an oracle's results are kept in.
inline DType wide_dtype(DType dtype) { return is_integer(dtype) ? DType::i64 : DType::f64; }

// Checks a family's declarations, and fills in what they leave out. Throws UsageError.
Problem settle(Problem problem, bool needs_output = true);

// Of the matrices that the last two axes make. An axis that is not there counts as 1.
inline int64_t matrix_rows(const Extents& extents) {
  return extents.size() < 2 ? 1 : extents[extents.size() - 2];
}
inline int64_t matrix_columns(const Extents& extents) { return extents.empty() ? 1 : extents.back(); }

Extents row_major_strides(const Extents& extents);
Extents strides_of(const TensorSpec& spec);
bool is_row_major(const TensorSpec& spec);
// From the first element to the end of the last, gaps included.
size_t span_bytes(const TensorSpec& spec);

// The compulsory traffic of a call.
size_t touched_bytes(const TensorSpec& spec);
// Where a problem states its bytes, these two share them out.
size_t bytes_read(const Problem& problem);
size_t bytes_written(const Problem& problem);

// As an implementation sees it.
Tensor laid_out(const TensorSpec& spec, void* data);
// As an oracle does.
Tensor row_major(const TensorSpec& spec, Part part, Output view);

// "out[2,17]" for a flat index.
std::string element_name(const TensorSpec& spec, int64_t index);
std::string extents_text(const Extents& extents);

// Where the elements of a row-major array lie among strided ones. Packed elements move in whole bytes.
struct StridedLayout {
  explicit StridedLayout(const TensorSpec& spec);

  KB_HD int64_t offset_of(int64_t index) const {
    int64_t offset = 0;
    for (int axis = axes; axis-- > 0; index /= extents[axis]) offset += index % extents[axis] * strides[axis];
    return offset;
  }

  int axes = 0;
  int64_t element_bytes = 0;
  int64_t count = 0;
  int64_t extents[kMaxAxes] = {};
  int64_t strides[kMaxAxes] = {};
};

}  // namespace kbench
