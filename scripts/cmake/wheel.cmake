# What pip installs. All of it lies in the package's folder.
install(DIRECTORY src/python/kbench DESTINATION . PATTERN __pycache__ EXCLUDE)
install(DIRECTORY src/include DESTINATION kbench)
install(TARGETS kbench_binding DESTINATION kbench)
install(TARGETS kbench DESTINATION kbench/bin)
set_target_properties(kbench PROPERTIES INSTALL_RPATH $ORIGIN/..)
# Where there is no toolkit, cuBLASLt can be the one that pip installed for PyTorch.
set_property(TARGET kbench_binding APPEND PROPERTY INSTALL_RPATH $ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib
             $ORIGIN/../nvidia/cublas/lib)
