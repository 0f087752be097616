// The variants of an artifact that --define asks for.
#pragma once

#include "loaders/loader.h"

namespace kbench {

constexpr size_t kMaxVariants = 4096;

class DefineGrid {
 public:
  // Takes the words after --define. Throws UsageError.
  explicit DefineGrid(const Names& defines);

  Names names() const;
  // Those that have more than one value.
  Names swept_names() const;

  struct Variant {
    Artifact artifact;
    Fields defines;
  };
  // One for each combination of the values of `swept`, which also name it. Each gets the defines in `given`.
  std::vector<Variant> variants_of(const Artifact& plain, const Names& swept, const Names& given) const;

 private:
  std::vector<Fields> points_;
};

}  // namespace kbench
