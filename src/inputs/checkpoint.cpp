#include "inputs/checkpoint.h"

#include "base/errors.h"
#include "base/json.h"

namespace kbench {
namespace {

// Each tensor's shard.
std::map<std::string, std::string> read_index(const Path& path) {
  constexpr size_t kMaxIndexBytes = size_t{256} << 20;
  const Json index = parse_json(read_file(path, kMaxIndexBytes), SIZE_MAX);
  if (!index.contains("weight_map") || !index["weight_map"].is_object())
    throw UsageError("it has no weight_map, so it is not a checkpoint's index");
  std::map<std::string, std::string> shards;
  for (const auto& [name, shard] : index["weight_map"].items()) {
    if (!shard.is_string()) throw UsageError("its weight_map names no file for '", printable(name), "'");
    shards[name] = path.parent_path() / shard.get<std::string>();
  }
  return shards;
}

}  // namespace

Checkpoint::Checkpoint(const Names& paths) {
  for (const std::string& path : paths) {
    if (path.ends_with(".json")) {
      for (const auto& [name, shard] : with_context(path, [&] { return read_index(path); })) add(name, shard);
    } else {
      for (const auto& [name, tensor] : open(path).tensors) add(name, path);
    }
  }
}

std::shared_ptr<const Checkpoint> Checkpoint::shared(const Names& paths) {
  static Names opened;
  static std::shared_ptr<const Checkpoint> latest;
  if (!latest || paths != opened) latest = std::make_shared<Checkpoint>(paths);
  opened = paths;
  return latest;
}

void Checkpoint::add(const std::string& name, const std::string& path) {
  if (!file_of_.emplace(name, path).second)
    throw UsageError(path, ": tensor '", printable(name), "' is in an earlier file too");
}

Names Checkpoint::names() const {
  Names names;
  for (const auto& [name, file] : file_of_) names.push_back(name);
  return names;
}

const Checkpoint::File& Checkpoint::open(const std::string& path) const {
  if (!files_.contains(path)) {
    with_context(path, [&] {
      const MappedFile mapped(path);
      files_.emplace(path, File{mapped, parse_safetensors(mapped.bytes())});
    });
  }
  return files_.at(path);
}

const StoredTensor& Checkpoint::at(const std::string& name) const {
  const std::string& path = file_of_.at(name);
  const StoredTensors& tensors = open(path).tensors;
  if (!tensors.contains(name))
    throw UsageError(path, " lacks the tensor '", printable(name), "', which its index puts there");
  return tensors.at(name);
}

}  // namespace kbench
