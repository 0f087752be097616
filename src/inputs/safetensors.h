// The safetensors format: a 64-bit length, a JSON header of that length, and the tensors' bytes.
#pragma once

#include <map>
#include <memory>

#include "base/files.h"
#include "model/tensor.h"

namespace kbench {

struct StoredTensor {
  std::string dtype;  // as the format spells it: "BF16", "F8_E4M3"
  Extents extents;
  std::string_view bytes;
};

using StoredTensors = std::map<std::string, StoredTensor>;

// safetensors has no packed integers, so those are stored as bytes, two to each.
TensorSpec as_stored(TensorSpec spec);
// The tensors point into `file`. Throws UsageError, naming the tensor where one is at fault.
StoredTensors parse_safetensors(std::string_view file);
// The length and the header for these tensors, whose bytes must then follow in the same order.
std::string safetensors_header(const std::vector<TensorSpec>& tensors,
                               const std::map<std::string, std::string>& metadata);

// A file's bytes, read only as they are touched.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  std::string_view bytes() const { return {data_.get(), size_}; }

 private:
  std::shared_ptr<const char> data_;
  size_t size_ = 0;
};

}  // namespace kbench
