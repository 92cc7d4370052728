#ifndef WEIR_API_BATCHER_OPTIONS_H
#define WEIR_API_BATCHER_OPTIONS_H

#include <weir/batcher.h>

#include "engine/base/region.h"

/* Checks a caller's options, and fills in defaults. Sizes and buckets are copied to `memory`, while
 * `padding` stays the caller's. */
weir_status batcher_options_resolve(const weir_batcher_options *given, region *memory,
                                    weir_batcher_options *out);

#endif
