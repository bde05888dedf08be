// From version 2.38, glibc's headers turn strtol and its relatives into functions that older
// versions lack. Included before each source file, this keeps their old names.
#include <features.h>

#undef __GLIBC_USE_C2X_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C23_STRTOL 0
