#pragma once

#include "model/family.h"

namespace kbench {

constexpr size_t kMaxTableBytes = size_t{8} << 20;
constexpr size_t kMaxShapes = 10'000;  // in one table, or one --dims grid
constexpr size_t kMaxColumns = 256;
constexpr size_t kMaxNameBytes = 200;

struct Shape {
  std::string kernel;
  std::string name;
  Names modes;
  Dims dims;
  Names selector{};   // the flags that pick this shape alone
  int64_t calls = 0;  // in one run of the model that it was traced from
  double share = 0;   // of that model's time
};

// One entry of a table as it was written, before any family has looked at it.
struct TableEntry {
  std::string where;  // "line 3"
  std::string kernel{};
  std::string name{};
  Names modes{};
  Fields dims{};

  // Files a column's or key's value as the name, the kernel, the modes, a note or a dimension.
  void take(const std::string& key, const Value& value);
};

// Whether `key` is one that TableEntry::take does not treat as a dimension.
bool is_reserved_key(std::string_view key);
bool is_note_key(std::string_view key);
// `calls` and `share` tell how a traced model uses a shape, unless the family has such a dimension.
bool is_model_usage_key(const Family& family, const std::string& key);
// In a list with commas, 4,096 would pass for 4 and 96.
void refuse_thousands(std::string_view list);
void require_room_for_entry(const std::vector<TableEntry>& entries);

// "R16_D4096_f32", from the dimensions that `given` names.
std::string name_from_dims(const Family& family, const Fields& given, const Dims& dims);
// The one of `candidates` that takes these dimensions, or else the nearest, whose error will say most.
const Family& infer_family(const Families& all, const std::vector<const Family*>& candidates,
                           const Fields& given);

}  // namespace kbench
