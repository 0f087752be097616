# Writes OUTPUT, a source file that holds the version, the commit, the FILES under ROOT and the archive API.
# It runs on every build, and touches OUTPUT only when that would change.
execute_process(COMMAND git -C ${ROOT} describe --always --dirty --abbrev=12 --exclude=* OUTPUT_VARIABLE commit
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit OR NOT EXISTS ${ROOT}/.git)
  set(commit unknown)
endif()

string(REPLACE "," ";" patterns "${FILES}")
list(TRANSFORM patterns PREPEND ${ROOT}/)
file(GLOB paths RELATIVE ${ROOT} ${patterns})
set(lookups "")
foreach(path IN LISTS paths)
  file(READ ${ROOT}/${path} text)
  string(APPEND lookups "    {\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(SHA256 ${API} api_hash)
file(WRITE ${OUTPUT}.new "#include \"base/embedded.h\"

// ${api_hash}
asm(R\"(.pushsection .rodata
kbench_api_start: .incbin \"${API}\"
kbench_api_end: .popsection)\");
extern \"C\" __attribute__((visibility(\"hidden\"))) const char kbench_api_start[], kbench_api_end[];

std::string_view kbench::prebuilt_api() { return {kbench_api_start, kbench_api_end}; }

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
${lookups}};

std::string_view kbench::version() { return \"${VERSION}\"; }
std::string_view kbench::commit() { return \"${commit}\"; }

std::string_view kbench::embedded_file(std::string_view path) {
  for (const auto& [name, text] : kFiles) {
    if (name == path) return text;
  }
  return {};
}

std::vector<std::string> kbench::embedded_paths(std::string_view prefix) {
  std::vector<std::string> paths;
  for (const auto& [name, text] : kFiles) {
    if (name.starts_with(prefix)) paths.emplace_back(name);
  }
  return paths;
}
")
file(COPY_FILE ${OUTPUT}.new ${OUTPUT} ONLY_IF_DIFFERENT)
