# cmake --install, and `cpack` for a tarball and a .deb.
include(GNUInstallDirs)

install(TARGETS kbench)
# src/python/package.cpp looks here.
install(DIRECTORY src/python/kbench DESTINATION lib/kbench/python PATTERN __pycache__ EXCLUDE)
install(TARGETS kbench_binding DESTINATION lib/kbench/python/kbench)
install(DIRECTORY src/include/ TYPE INCLUDE)
install(FILES scripts/package/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME kbench)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The man page's options are the program's own help, so the two cannot drift apart.
set(man_page ${PROJECT_BINARY_DIR}/kbench.1)
install(CODE "
  execute_process(COMMAND \"$<TARGET_FILE:kbench>\" --help-all OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE - \\\\- help \"\${help}\")
  set(version ${PROJECT_VERSION})
  configure_file(\"${PROJECT_SOURCE_DIR}/scripts/package/kbench.1.in\" \"${man_page}\" @ONLY)")
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The kbench authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Checks CUDA kernels and times them against the best baseline")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Not a dependency, since many machines have the toolkit from NVIDIA's installer, which dpkg cannot see.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cuda-toolkit-${CUDAToolkit_VERSION_MAJOR}")
include(CPack)
