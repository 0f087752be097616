#include "base/json.h"

#include <gtest/gtest.h>

#include "base/errors.h"

namespace kbench {
namespace {

TEST(ParseJson, BuildsWhatTheLibraryBuilds) {
  for (const char* text : {"7", "null", "[]", "{}", R"("a\u0000b")", "[-1, 18446744073709551615, 1e-3, true]",
                           R"({"z": {"z": [], "": {}}, /* note */ "a": [[{"b": 1.0}], "c"], "m": false})"}) {
    EXPECT_EQ(parse_json(text).dump(), Json::parse(text, nullptr, true, true).dump());
  }
}

TEST(ParseJson, TakesDocumentsUpToItsLimitsAndNoFurther) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(parse_json(nested(kMaxJsonDepth)).dump(), nested(kMaxJsonDepth));
  EXPECT_THROW(parse_json(nested(kMaxJsonDepth + 1)), UsageError);

  std::string keys = "{";
  for (size_t key = 1; key < kMaxJsonKeys; ++key) keys += concat('"', key, "\":0,");
  EXPECT_EQ(parse_json(keys + R"("a":0})").size(), kMaxJsonKeys);
  EXPECT_THROW(parse_json(keys + R"("a":0,"b":0})"), UsageError);
}

TEST(ParseJson, RefusesWhatIsNotOneWholeDocument) {
  for (const char* text : {"", "// only a comment", "1 2", "[1", R"({"a"})", R"({"a":1,"a":1})", "1e999"})
    EXPECT_THROW(parse_json(text), UsageError) << text;
}

}  // namespace
}  // namespace kbench
