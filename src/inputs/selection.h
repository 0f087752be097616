#pragma once

#include "inputs/shape.h"

namespace kbench {

// The flags that choose shapes.
struct Selection {
  Names kernels{};
  Names modes{};
  Names shapes{};
  Names dims{};
  std::string table_path{};
};

std::vector<const Family*> select_families(const Families& families, const Names& kernels);
// Never empty, and without repeats. Throws UsageError with the nearest name.
std::vector<Shape> select_shapes(const Families& families, const Selection& selection);

}  // namespace kbench
