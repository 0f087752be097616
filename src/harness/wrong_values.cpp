#include "harness/wrong_values.h"

#include <algorithm>

#include "model/tensor.h"
#include "results/statistics.h"

namespace kbench {
namespace {

// Tries guesses on a sample of the wrong elements.
class Guesses {
 public:
  Guesses(const Comparison& comparison, const Extents& extents, const std::vector<bool>& is_wrong)
      : comparison_(comparison), rows_(matrix_rows(extents)), columns_(matrix_columns(extents)) {
    constexpr uint64_t kSampled = 1024;
    const uint64_t one_in = std::ranges::count(is_wrong, true) / kSampled + 1;
    for (int64_t i = 0; i < std::ssize(is_wrong); ++i) {
      if (is_wrong[i] && mix_bits(i) % one_in == 0) sample_.push_back(i);
    }
  }

  std::string first_that_holds() const {
    // Any guess may fit a few elements by chance.
    constexpr size_t kMinSample = 6;
    if (sample_.size() < kMinSample) return {};
    for (const auto guess : {&Guesses::scaled, &Guesses::transposed, &Guesses::shifted}) {
      if (std::string relation = (this->*guess)(); !relation.empty()) return relation;
    }
    return {};
  }

 private:
  // `source_of` gives the expected element that a wrong one would be, or -1 where there is none.
  template <class SourceOf>
  bool holds(const SourceOf& source_of, double factor = 1) const {
    size_t tried = 0;
    size_t fitting = 0;
    for (const int64_t index : sample_) {
      const int64_t source = source_of(index);
      if (source < 0 || source >= comparison_.count) continue;
      const double expected = comparison_.expected[source];
      // The factor is itself known only as well as the elements are.
      const double limit = (factor == 1 ? 1 : 2 * std::fabs(factor)) * comparison_.limit_at(expected);
      ++tried;
      fitting += std::fabs(comparison_.actual[index] - factor * expected) <= limit ? 1 : 0;
    }
    return 2 * tried > sample_.size() && 10 * fitting >= 9 * tried;
  }

  std::string scaled() const {
    Samples ratios;
    for (const int64_t index : sample_) {
      const double ratio = comparison_.actual[index] / comparison_.expected[index];
      if (std::isfinite(ratio)) ratios.push_back(ratio);
    }
    if (ratios.empty()) return {};
    const double factor = median(ratios);
    if (std::fabs(factor - 1) < 0.01 || !holds(std::identity(), factor)) return {};
    return factor == 0 ? "are zero" : "are the expected ones scaled by " + significant(factor, 3);
  }

  std::string transposed() const {
    constexpr int64_t kMaxTile = 256;
    if (rows_ == 1 || columns_ == 1) return {};
    const int64_t matrix = rows_ * columns_;
    if (holds([&](int64_t i) { return i / matrix * matrix + i % rows_ * columns_ + i % matrix / rows_; }))
      return "are the expected ones transposed";
    for (int64_t tile = 2; tile <= kMaxTile; tile *= 2) {
      const auto mirror = [&](int64_t i) {
        const int64_t row = i % matrix / columns_;
        const int64_t column = i % columns_;
        const int64_t gap = column % tile - row % tile;
        return row + gap < rows_ && column - gap < columns_ ? i + gap * (columns_ - 1) : -1;
      };
      if (holds(mirror))
        return concat("are the expected ones transposed within tiles of ", tile, " by ", tile);
    }
    return {};
  }

  std::string shifted() const {
    constexpr int64_t kMaxShift = 64;
    for (int64_t distance = 1; distance <= kMaxShift; ++distance) {
      for (const auto& [stride, noun] : {std::pair{int64_t{1}, " element"}, {columns_, " row"}}) {
        for (const int64_t shift : {distance, -distance}) {
          if (!holds([offset = shift * stride](int64_t i) { return i + offset; })) continue;
          return concat("are the expected ones shifted by ", distance, noun, distance > 1 ? "s" : "",
                        ": each holds the value from ", shift > 0 ? "after" : "before", " it");
        }
      }
    }
    return {};
  }

  Comparison comparison_;
  int64_t rows_;
  int64_t columns_;
  std::vector<int64_t> sample_;
};

}  // namespace

std::string relate_wrong(const Comparison& comparison, const Extents& extents,
                         const std::vector<bool>& is_wrong) {
  return Guesses(comparison, extents, is_wrong).first_that_holds();
}

}  // namespace kbench
