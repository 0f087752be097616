#include "harness/dump.h"

#include <algorithm>

#include "core/json.h"
#include "tensors/safetensors.h"

namespace kbench {

Path dump_path(const Path& folder, const Case& spec) {
  return folder / replace_all(join({spec.kernel, spec.shape, spec.impl, "safetensors"}, "."), "/", "_");
}

void dump_tensors(Device& device, const Rotation& rotation, const Expectation& expectation, const Case& spec,
                  const Path& path) {
  constexpr size_t kBlockBytes = size_t{16} << 20;
  std::vector<TensorSpec> saved;
  std::map<std::string, const std::byte*> sources;
  const auto add = [&](const std::string& name, DType dtype, const Extents& extents, const std::byte* data) {
    saved.push_back({name, dtype, extents});
    sources[name] = data;
  };
  for (const auto& [tensor, copies, original] : rotation.tensors()) {
    if (tensor.is_read()) add(tensor.name, tensor.dtype, tensor.extents, original.get());
    if (!tensor.is_written()) continue;
    const std::string result = (tensor.is_read() ? "new_" : "") + tensor.name;
    add(result, tensor.dtype, tensor.extents, copies.data(0));
    add("expected." + result, DType::f64, tensor.extents, expectation.tensor(tensor.name).values.get());
  }
  // Widest first, so that every tensor is aligned for readers that map the file.
  std::ranges::stable_sort(saved, std::greater(),
                           [](const TensorSpec& tensor) { return size_of(tensor.dtype); });

  AtomicFile file(path);
  file.write(safetensors_header(saved, {{"kernel", spec.kernel},
                                        {"shape", spec.shape},
                                        {"impl", spec.impl},
                                        {"dims", dump_json(fields_to_json(spec.dims))}}));
  std::string block;
  for (const TensorSpec& tensor : saved) {
    for (size_t offset = 0; offset < tensor.bytes(); offset += kBlockBytes) {
      block.resize(std::min(kBlockBytes, tensor.bytes() - offset));
      device.copy(block.data(), sources[tensor.name] + offset, block.size());
      file.write(block);
    }
  }
  file.commit();
}

}  // namespace kbench
