#include "loaders/cache_folder.h"

#include <algorithm>

#include "base/errors.h"
#include "base/process.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days kMaxIdleTime{30};
constexpr std::chrono::hours kMinIdleTime{1};
constexpr uintmax_t kMaxCacheBytes = uintmax_t{2} << 30;

struct CacheEntry {
  Path path;
  FileTime used;
  uintmax_t bytes = 0;
};

// KBENCH_CACHE may name a folder that holds other things too.
bool is_entry(const Path& path) {
  constexpr size_t kDigestLength = 16;
  const std::string name = path.filename();
  const bool is_pythons = name.starts_with("solution_") || name.starts_with("extensions_");
  const std::string own_digest = is_pythons ? name.substr(name.find('_') + 1) : name;
  return own_digest.size() == kDigestLength &&
         own_digest.find_first_not_of("0123456789abcdef") == std::string::npos &&
         (is_pythons || fs::exists(path / "include/kbench"));
}

// Each edit of a source leaves one more library in its entry.
void remove_replaced_libraries(const CacheEntry& entry) {
  if (!fs::exists(entry.path / "manifest.json")) return;
  for (const fs::directory_entry& file : fs::directory_iterator(entry.path)) {
    if (file.path().extension() == ".so" && file.last_write_time() < entry.used - kMinIdleTime)
      fs::remove(file);
  }
  fs::last_write_time(entry.path, entry.used);
}

std::vector<CacheEntry> measure_entries(const Path& cache) {
  std::vector<CacheEntry> entries;
  for (const fs::directory_entry& folder : fs::directory_iterator(cache)) {
    if (!is_entry(folder)) continue;
    CacheEntry& entry = entries.emplace_back(CacheEntry{folder, folder.last_write_time()});
    remove_replaced_libraries(entry);
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder))
      entry.bytes += file.is_regular_file() ? file.file_size() : 0;
  }
  return entries;
}

}  // namespace

Path cache_folder() {
  if (const Path own = environment_variable("KBENCH_CACHE"); !own.empty()) return fs::absolute(own);
  if (const Path shared = environment_variable("XDG_CACHE_HOME"); shared.is_absolute())
    return shared / "kbench";
  if (const Path home = environment_variable("HOME"); home.is_absolute()) return home / ".cache/kbench";
  throw UsageError("there is nowhere to keep compiled artifacts: set KBENCH_CACHE or HOME");
}

void mark_used(const Path& path) {
  std::error_code read_only;
  fs::last_write_time(path, FileTime::clock::now(), read_only);
}

void trim_cache() {
  try {
    const FileTime now = FileTime::clock::now();
    const Path stamp = cache_folder() / "trimmed";
    if (!fs::exists(cache_folder()) || was_written_since(stamp, now - kMinIdleTime)) return;
    write_output(stamp, "");
    std::vector<CacheEntry> entries = measure_entries(cache_folder());
    std::ranges::sort(entries, std::greater(), &CacheEntry::used);
    uintmax_t bytes_so_far = 0;
    for (const auto& [path, used, bytes] : entries) {
      bytes_so_far += bytes;
      if (now - used > (bytes_so_far > kMaxCacheBytes ? kMinIdleTime : kMaxIdleTime)) fs::remove_all(path);
    }
  } catch (const std::runtime_error&) {
    return;  // the cache is read-only, or another run is changing it: neither is a reason to fail this one
  }
}

}  // namespace kbench
