#include "inputs/encoding.h"

#include <iconv.h>

#include <optional>

#include "base/errors.h"

namespace kbench {
namespace {

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

// By the BOM, or by the zero half of a first character that is ASCII.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return "UTF-16LE";
  return bytes.starts_with("\xfe\xff") || bytes[0] == '\0' ? "UTF-16BE" : nullptr;
}

}  // namespace

std::string normalise_text(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
    throw UsageError("this is a spreadsheet workbook: save it as CSV");
  }
  const char* wide = wide_encoding(bytes);
  auto decoded = to_utf8(std::string(bytes), wide != nullptr ? wide : "UTF-8");
  if (!decoded && wide == nullptr) decoded = to_utf8(std::string(bytes), "WINDOWS-1252");
  if (!decoded || decoded->find('\0') != std::string::npos) throw UsageError("this is not a text file");
  std::string text = replace_all(replace_all(*decoded, "\r\n", "\n"), "\r", "\n");
  for (const char* invisible : {"\ufeff", "\u200b", "\x1a"}) text = replace_all(text, invisible, "");
  return replace_all(text, "\u00a0", " ");
}

}  // namespace kbench
