#include "harness/dump.h"

#include <algorithm>

#include "base/json.h"
#include "inputs/safetensors.h"

namespace kbench {

namespace {

// The relative L2 error that a tensor's tolerance allows.
double allowed_rel_l2(const TensorSpec& tensor) {
  const Limit& limit = tensor.limit;
  return limit.rel_l2 > 0 ? limit.rel_l2
                          : limit.ulps * ulp(tensor.dtype, 1) + limit.relative + limit.rms_fraction;
}

}  // namespace

std::string dump_name(const Case& spec) {
  constexpr size_t kMaxStemBytes = 220;
  const std::string stem = join({spec.kernel, spec.shape, spec.impl}, ".");
  const std::string safe = replace_all(stem, "/", "_").substr(0, kMaxStemBytes);
  // Where the stem alone could be another row's too.
  const bool needs_digest = safe != stem || (spec.kernel + spec.impl).find('.') != std::string::npos;
  return concat(safe, needs_digest ? '-' + digest(join({spec.kernel, spec.shape, spec.impl}, "\n")) : "",
                ".safetensors");
}

void dump_first_call(Bench& bench, const Case& spec) {
  constexpr size_t kBlockBytes = size_t{16} << 20;
  bench.originals().draw(0);
  const Expectation::Answer& expected = bench.expected();
  bench.kernel().doing("running", [&] {
    bench.kernel().reset(1, kNanPoison);
    bench.kernel().call_once();
  });

  bench.announce("saving the tensors");
  std::vector<TensorSpec> saved;
  std::map<std::string, Buffer> sources;
  const Problem declared =
      bench.spec().family->describe(spec.dims, bench.kernel().implementation().precision);
  Fields tolerances;
  const auto add = [&](const std::string& name, DType dtype, const Extents& extents, Buffer data) {
    saved.push_back({name, dtype, extents});
    sources[name] = std::move(data);
  };
  for (const Rotation::Copies& copies : bench.rotation().tensors()) {
    const TensorSpec& tensor = copies.spec;
    if (tensor.is_read())
      add(tensor.name, tensor.dtype, tensor.extents, {Buffer(), bench.originals().data(tensor)});
    if (!tensor.is_written()) continue;
    const std::string result = (tensor.is_read() ? "new_" : "") + tensor.name;
    tolerances.set(result,
                   allowed_rel_l2(*std::ranges::find(declared.tensors, tensor.name, &TensorSpec::name)));
    add(result, tensor.dtype, tensor.extents, bench.rotation().elements(copies, 0));
    add("expected." + result, wide_dtype(tensor.dtype), tensor.extents,
        expected.tensors.at(tensor.name).values);
  }
  // Widest first, so that every tensor is aligned for readers that map the file.
  std::ranges::stable_sort(saved, std::greater(),
                           [](const TensorSpec& tensor) { return size_of(tensor.dtype); });

  AtomicFile file(Path(bench.spec().settings.dump_folder) / dump_name(spec));
  file.write(safetensors_header(saved, {{"kernel", spec.kernel},
                                        {"shape", spec.shape},
                                        {"impl", spec.impl},
                                        {"dims", dump_json(fields_to_json(spec.dims))},
                                        {"tolerances", dump_json(fields_to_json(tolerances))}}));
  std::string block;
  for (const TensorSpec& tensor : saved) {
    for (size_t offset = 0; offset < tensor.bytes(); offset += kBlockBytes) {
      block.resize(std::min(kBlockBytes, tensor.bytes() - offset));
      bench.device().copy(block.data(), sources[tensor.name].get() + offset, block.size());
      file.write(block);
    }
  }
  file.commit();
}

}  // namespace kbench
