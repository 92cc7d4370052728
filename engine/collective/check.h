#ifndef WEIR_ENGINE_COLLECTIVE_CHECK_H
#define WEIR_ENGINE_COLLECTIVE_CHECK_H

#include "engine/collective/backend.h"

/* Copies a caller's collective to `out`, with its outputs filled in, or says what is wrong. */
weir_status collective_check(const membership *members, const weir_collective *given,
                             weir_collective *out, call_header *header);

#endif
