// What Debian has only in libtomlplusplus.so, compiled from its headers.
#define TOML_HEADER_ONLY 0
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
