#include "base/stopwatch.h"
#include "inputs/selection.h"
#include "inputs/table.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

using namespace std::string_literals;

const Families& families() {
  static const Families all = built_in_families();
  return all;
}

std::vector<Shape> parse(const std::string& bytes) {
  return parse_table(bytes, families(), select_families(families(), {}));
}

std::string repeated(const std::string& piece, size_t times) { return join(Names(times, piece), ""); }

TEST(ShapeTable, ReadsTheSameShapeHoweverItWasSaved) {
  const Dims expected = dims_of(built_in("geglu"), "R=16 D=1024 dtype=f32");
  std::string utf16 = "\xff\xfe";
  for (const char c : "name\tR\tD\tdtype\r\na\t16\t1024\tf32\r\n"s) utf16 += {c, '\0'};
  const Names spellings{
      "name,R,D,dtype\na,16,1024,f32",
      "\xef\xbb\xbfName;r;d;DType\r\na;16;1024,0;F32\r\n;;;\r\n",
      "sep=;\nMy \"shapes, for R\n\nname;R;D;dtype\n# a comment\n\"a\"; 16 ;1024.0;f32 # another\n",
      ",name,kernel,R,D,dtype,C,notes\r0,a,GEGLU,16,1.024E+03,f32,,\"one, \"\"two\"\"\nthree caf\xe9\"\r",
      utf16,
      R"({"kernel": "geglu", "shapes": [{"name": "a", "dims": {"R": 16, "D": 1024.0, "dtype": "f32"}}]})",
      "\xef\xbb\xbf// mine\n"s +
          R"([{"Name": "a", "r": "16", "d": 1024, /* wide */ "dtype": "f32", "gelu": null}])",
      R"({"shapes": {"a": {"R": 16, "D": 1024, "dtype": "f32"}}})"};
  for (const std::string& text : spellings) {
    const std::vector<Shape> shapes = parse(text);
    ASSERT_EQ(shapes.size(), 1) << text;
    EXPECT_EQ(shapes[0].kernel + " " + shapes[0].name, "geglu a") << text;
    EXPECT_TRUE(shapes[0].dims == expected) << text;
  }
}

TEST(ShapeTable, ReadsCallsAndShareWithEitherDecimalMark) {
  for (const std::string text : {"R,D,calls,share\n4,8,32,0.125", "R;D;Calls;Share\n4;8;32,0;0,125"}) {
    const Shape shape = parse(text).at(0);
    EXPECT_EQ(shape.name, "R4_D8") << text;
    EXPECT_EQ(shape.calls, 32) << text;
    EXPECT_EQ(shape.share, 0.125) << text;
  }
}

TEST(ShapeTable, RefusesBadInputWithThePlaceAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"name,R,D\n\na,0,8", "line 3 (a): R=0 is too small"},
      {"R,D\n-4,8", "R=-4 is too small"},
      {"R,D\n99999999999999999999,8", "is too large"},
      {"R,D\n2000000000,2000000000", "overflows"},
      {"R,D\n1.5,8", "not a whole number"},
      {"R;D\n4;4.096", "D=4.096 is ambiguous"},
      {"R,D\n4,4,096", "column 3, which has no heading"},
      {"R,D,share\n4,4,25", "share must be a number from 0 to 1, not '25'"},
      {"R,D,calls\n4,4,0", "calls=0 is too small"},
      {"R,D,dtpye\n4,4,f32", "did you mean 'dtype'"},
      {"R,D,dtype\n4,4,bf61", "did you mean 'bf16'"},
      {"kernel,R,D\ngelgu,4,4", "did you mean 'geglu'"},
      {"R,D\n4,", "needs a value for dimension D"},
      {"name,R,D\na,1,1\na,2,2", "also named a"},
      {"name,R,D\n\"a,1,1", "never closed"},
      {"kind,S,C\ndecode,2,8", "takes one step"},
      {"1,2\n3,4", "no header"},
      {"name,R,D\na,1,1\nTotal,1,1", "row of sums"},
      {"name,R,D\n", "no shapes"},
      {" \n", "empty"},
      {"PK\x03\x04", "save it as CSV"},
      {R"([{"R": 1, "R": 2, "D": 1}])", "given twice"},
      {R"([{"R": [1, 2], "D": 1}])", "single value"},
      {R"({"shapse": []})", "did you mean 'shapes'"},
      {"[{\"R\": 1,\n}]", "line 2"}};
  for (const auto& [text, cause] : cases) EXPECT_TRUE(mentions(refusal_of([&] { parse(text); }), cause));
}

TEST(ShapeTable, RefusesQuicklyPastItsLimits) {
  const Stopwatch clock;
  EXPECT_TRUE(mentions(refusal_of([] { parse(repeated("[", 1'000'000)); }), "limit of 16 levels"));
  EXPECT_TRUE(
      mentions(refusal_of([] { parse("R,D\n" + repeated("1,1\n", 1'000'000)); }), "limit of 10000 shapes"));
  EXPECT_TRUE(
      mentions(refusal_of([] { parse("R,D\n" + repeated("1,", 1'000'000)); }), "limit of 256 columns"));
  EXPECT_TRUE(
      mentions(refusal_of([] { expand_grid({"R=1:2000000000"}, kMaxShapes); }), "limit of 10000 points"));
  EXPECT_TRUE(
      mentions(refusal_of([] { expand_grid({"R=1:999 D=1:999"}, kMaxShapes); }), "limit of 10000 points"));
  EXPECT_TRUE(mentions(refusal_of([] { select_shapes(families(), {.table_path = "/dev/zero"}); }),
                       "limit of 8.0 MiB"));
  EXPECT_LT(clock.seconds(), 5);
}

TEST(Selection, EveryFamilyHasAllFourModes) {
  for (const Family& family : families()) {
    for (const std::string mode : {"smoke", "headline", "full", "edge"}) {
      EXPECT_FALSE(select_shapes(families(), {.kernels = {family.name}, .modes = {mode}}).empty());
    }
  }
}

TEST(Selection, TakesNamesGlobsAndGrids) {
  const auto names = [](const Selection& selection) {
    return join(names_of(select_shapes(families(), selection)), " ");
  };
  EXPECT_EQ(names({.shapes = {"*_t128_*,decode_c1024,quant_t128_h7168"}}),
            "quant_t128_h7168 back_t128_h7168 decode_c1024");
  EXPECT_EQ(names({.dims = {"R=1:4:x2,7", "d=8"}}), "R1_D8 R2_D8 R4_D8 R7_D8");
  EXPECT_EQ(names({.shapes = {"bf16_16x14336"}, .dims = {"R=2:6:4"}}), "bf16_16x14336_R2 bf16_16x14336_R6");
}

TEST(Selection, SuggestsTheNearestName) {
  const auto refusal = [](const Selection& selection) {
    return refusal_of([&] { select_shapes(families(), selection); });
  };
  EXPECT_TRUE(mentions(refusal({.kernels = {"conv1"}}), "did you mean 'conv1d'"));
  EXPECT_TRUE(mentions(refusal({.modes = {"hedline"}}), "did you mean 'headline'"));
  EXPECT_TRUE(mentions(refusal({.shapes = {"decode_c1042"}}), "did you mean 'decode_c1024'"));
  EXPECT_TRUE(mentions(refusal({.kernels = {"conv1d"}, .dims = {"C=8 bais=1"}}), "did you mean 'bias'"));
  EXPECT_TRUE(mentions(refusal({.dims = {"R=8:1 D=1"}}), "end must be at least 8"));
  EXPECT_TRUE(mentions(refusal({.dims = {"R=1:8:x1 D=1"}}), "factor must be at least 2"));
}

}  // namespace
}  // namespace kbench::testing
