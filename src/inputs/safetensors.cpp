#include "inputs/safetensors.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/errors.h"
#include "base/json.h"

namespace kbench {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr size_t kLengthBytes = sizeof(uint64_t);

// Zero for a dtype that is not known here. Such a tensor cannot be used, but need not spoil its file.
uint64_t element_bits(const std::string& name) {
  const auto dtype = dtype_stored_as(name);
  return dtype ? format_of(*dtype).bits : 0;
}

Extents whole_numbers(const Json& entry, const char* key) {
  const auto is_size = [](const Json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size)) {
    throw UsageError("its ", key, " must be a list of whole numbers");
  }
  return list->get<Extents>();
}

StoredTensor parse_entry(const Json& entry, std::string_view data) {
  if (!entry.is_object() || !entry.contains("dtype") || !entry["dtype"].is_string())
    throw UsageError("it has no dtype");
  StoredTensor tensor{entry["dtype"], whole_numbers(entry, "shape"), {}};
  const Extents offsets = whole_numbers(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    throw UsageError("its data_offsets are not a start and an end");
  if (static_cast<size_t>(offsets[1]) > data.size()) {
    throw UsageError("its data_offsets end at byte ", offsets[1], " of ", data.size(),
                     ": is the file truncated?");
  }
  tensor.bytes = data.substr(offsets[0], offsets[1] - offsets[0]);
  uint64_t needed = element_bits(tensor.dtype);
  if (needed == 0) return tensor;
  for (const int64_t extent : tensor.extents) {
    if (__builtin_mul_overflow(needed, extent, &needed)) throw UsageError("its shape overflows");
  }
  needed /= 8;
  if (needed != tensor.bytes.size()) {
    throw UsageError("its data_offsets span ", tensor.bytes.size(), " bytes, but its shape and dtype need ",
                     needed);
  }
  return tensor;
}

void refuse_overlaps(const StoredTensors& tensors) {
  std::multimap<const char*, const StoredTensors::value_type*> by_start;
  for (const auto& entry : tensors) {
    if (!entry.second.bytes.empty()) by_start.emplace(entry.second.bytes.data(), &entry);
  }
  const StoredTensors::value_type* previous = nullptr;
  for (const auto& [start, entry] : by_start) {
    if (previous != nullptr && start < previous->second.bytes.data() + previous->second.bytes.size()) {
      throw UsageError("tensor '", printable(entry->first), "': its data_offsets overlap those of '",
                       printable(previous->first), "'");
    }
    previous = entry;
  }
}

}  // namespace

TensorSpec as_stored(TensorSpec spec) {
  if (!stored_name(spec.dtype).empty()) return spec;
  spec.dtype = DType::u8;
  spec.extents.back() /= 2;
  return spec;
}

StoredTensors parse_safetensors(std::string_view file) {
  if (file.starts_with("PK\x03\x04"))
    throw UsageError("this is a zip archive, as torch.save writes: save it as safetensors");
  if (file.starts_with("version https://git-lfs"))
    throw UsageError("this is a Git LFS pointer: run git lfs pull");
  const size_t opening = file.find_first_not_of(" \t\r\n", kLengthBytes);
  if (opening == std::string_view::npos || file[opening] != '{')
    throw UsageError("this is not a safetensors file");
  uint64_t length = 0;
  memcpy(&length, file.data(), kLengthBytes);
  file.remove_prefix(kLengthBytes);
  if (length > kMaxHeaderBytes)
    throw UsageError("its header is over the limit of ", kMaxHeaderBytes, " bytes");
  if (length > file.size()) throw UsageError("it is truncated within its header of ", length, " bytes");
  const Json header =
      with_context("its header", [&] { return parse_json(file.substr(0, length), SIZE_MAX); });
  StoredTensors tensors;
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    tensors[item.key()] = with_context(concat("tensor '", printable(item.key()), "'"),
                                       [&] { return parse_entry(item.value(), file.substr(length)); });
  }
  refuse_overlaps(tensors);
  return tensors;
}

std::string safetensors_header(const std::vector<TensorSpec>& tensors,
                               const std::map<std::string, std::string>& metadata) {
  Json header = {{"__metadata__", metadata}};
  size_t offset = 0;
  for (const TensorSpec& declared : tensors) {
    const TensorSpec tensor = as_stored(declared);
    header[tensor.name] = {{"dtype", stored_name(tensor.dtype)},
                           {"shape", tensor.extents},
                           {"data_offsets", {offset, offset + tensor.bytes()}}};
    offset += tensor.bytes();
  }
  std::string text = dump_json(header);
  text.resize(round_up(text.size(), kLengthBytes), ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text;
}

MappedFile::MappedFile(const Path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw UsageError("cannot be read: ", errno_text());
  if (!S_ISREG(status.st_mode)) throw UsageError("this is not a regular file");
  size_ = status.st_size;
  if (size_ == 0) return;
  void* data = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (data == MAP_FAILED) throw UsageError("cannot be mapped: ", errno_text());
  data_.reset(static_cast<char*>(data), [size = size_](char* start) { munmap(start, size); });
}

}  // namespace kbench
