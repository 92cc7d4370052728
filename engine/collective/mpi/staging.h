/* Elements on their way to and from MPI. It has no 16-bit floats, and its vector code saturates
 * sums of narrow integers, so types below four bytes are reduced as wider ones. */
#ifndef WEIR_ENGINE_COLLECTIVE_MPI_STAGING_H
#define WEIR_ENGINE_COLLECTIVE_MPI_STAGING_H

#include <weir/shape.h>

weir_dtype staged_type(weir_dtype dtype);

/* Between `dtype` and its staged type. */
void stage_elements(weir_dtype dtype, void *to, const void *from, size_t count);
void unstage_elements(weir_dtype dtype, void *to, const void *from, size_t count);

#endif
