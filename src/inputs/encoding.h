#pragma once

#include <string>
#include <string_view>

namespace kbench {

// UTF-8 with LF line ends, plain spaces and no BOM, from UTF-8, UTF-16 or Windows-1252.
// Throws UsageError for a file that is not text.
std::string normalise_text(std::string_view bytes);

}  // namespace kbench
