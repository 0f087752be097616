#include <random>

#include "fuzz/targets.h"
#include "loaders/nvcc.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

class Readers : public ::testing::Test {
 protected:
  int64_t below(size_t bound) { return static_cast<int64_t>(random_() % bound); }

  std::string damage(std::string bytes) {
    const Names pieces{"\"",   ",",     ";", "\n", "-", "9999999999", "[", "}", std::string(1, '\0'),
                       "\xff", "1e999", "."};
    for (int64_t edits = 1 + below(3); edits > 0; --edits) {
      bytes.replace(below(bytes.size() + 1), below(3), below(4) == 0 ? "" : pieces[below(pieces.size())]);
    }
    return bytes;
  }

  std::vector<TensorSpec> random_tensors() {
    std::vector<TensorSpec> tensors(1 + below(4));
    for (size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] = {concat("layer.", i, ".w"), static_cast<DType>(below(5)), Extents(below(4))};
      for (int64_t& extent : tensors[i].extents) extent = 1 + below(4);
    }
    return tensors;
  }

  // Each tensor's bytes are its index.
  static std::string save(const std::vector<TensorSpec>& tensors) {
    std::string file = safetensors_header(tensors, {{"a", "b"}});
    for (size_t i = 0; i < tensors.size(); ++i) file.append(tensors[i].bytes(), static_cast<char>(i));
    return file;
  }

 private:
  std::mt19937_64 random_{5};
};

TEST_F(Readers, SafetensorsReadBackAsWrittenAndAnyTruncationIsRefused) {
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<TensorSpec> tensors = random_tensors();
    const std::string file = save(tensors);
    const StoredTensors read = parse_safetensors(file);
    ASSERT_EQ(read.size(), tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      EXPECT_EQ(read.at(tensors[i].name).extents, tensors[i].extents);
      EXPECT_EQ(read.at(tensors[i].name).bytes, std::string(tensors[i].bytes(), static_cast<char>(i)));
    }
    EXPECT_FALSE(read_any_safetensors(file.substr(0, below(file.size()))));
  }
}

TEST_F(Readers, BadOffsetsNameTheirTensor) {
  const std::string file = save({{"a", DType::f32, {2}}, {"b", DType::f32, {2}}});
  const auto refusal = [&](const char* from, const char* to) {
    return refusal_of([&] { parse_safetensors(replace_all(file, from, to)); });
  };
  EXPECT_TRUE(mentions(refusal("[8,16]", "[4,12]"), "tensor 'b': its data_offsets overlap those of 'a'"));
  EXPECT_TRUE(mentions(refusal("[8,16]", "[8,99]"), "tensor 'b': its data_offsets end at byte 99"));
  EXPECT_TRUE(mentions(refusal("[8,16]", "[16,8]"), "tensor 'b': its data_offsets are not"));
  EXPECT_TRUE(mentions(refusal("[0,8]", "[0,4]"), "tensor 'a': its data_offsets span 4 bytes"));
}

TEST_F(Readers, DamagedFilesAreRefusedOrReadSoundly) {
  int tables_read = 0;
  int tensors_read = 0;
  for (int trial = 0; trial < 10'000; ++trial) {
    tables_read += read_any_table(damage("name;R;D;dtype\n\"a\";16;1024.0;f32\nb;1;2;\n"));
    tables_read +=
        read_any_table(damage(R"({"shapes": [{"name": "a", "modes": ["x"], "dims": {"T": 1, "c": 0.5}}]})"));
    tensors_read += read_any_safetensors(damage(save(random_tensors())));
  }
  EXPECT_GT(tables_read, 100);
  EXPECT_GT(tensors_read, 100);
}

TEST_F(Readers, ATableReadsTheSameUnderAnyDelimiterAndLineEnd) {
  for (int trial = 0; trial < 300; ++trial) {
    const std::string delimiter = Names{",", ";", "\t", "|", " , "}[below(5)];
    const std::string end = Names{"\n", "\r\n", "\r", "\n\n# note\n"}[below(4)];
    const Extents sizes{1 + below(1 << 20), 1 + below(1 << 20)};
    const std::string text = concat(below(2) == 0 ? "Title" + end : "", "r", delimiter, "D", end, sizes[0],
                                    ".0", delimiter, '"', sizes[1], '"', end);
    const Dims dims = parse_table(text, fuzzed_families(), {&fuzzed_families().front()}).at(0).dims;
    EXPECT_EQ((Extents{dims.size("R"), dims.size("D")}), sizes) << text;
  }
}

TEST(CompileCache, ReadsMakeRulesWithSpacesInPaths) {
  EXPECT_EQ(parse_dependencies("out.so: a.cu \\\n  my\\ folder/b.h \\\n c.h\n"),
            (Names{"a.cu", "my folder/b.h", "c.h"}));
}

}  // namespace
}  // namespace kbench::testing
