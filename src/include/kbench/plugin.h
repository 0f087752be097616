#error \
    "<kbench/plugin.h> was ABI 1, which is gone: include <kbench/kbench.h>, and see Upgrading in CHANGELOG.md"
