// In a wheel the rest is in the Python package's library, so that the kernels are there once.
extern "C" int kbench_main(int argc, char** argv);

int main(int argc, char** argv) { return kbench_main(argc, argv); }
