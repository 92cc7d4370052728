/* Weights in the blocked forms that oneDNN asks for. Weir moves them itself, so that a form can be
 * undone from its key alone, and needs no generated code. */
#ifndef WEIR_KERNELS_CPU_ONEDNN_WEIGHTS_H
#define WEIR_KERNELS_CPU_ONEDNN_WEIGHTS_H

#include "kernels/cpu/onednn.h"

typedef struct blocked_form blocked_form;

/* The form that `desc` describes. Release it with free(). */
weir_status blocked_form_create(const_dnnl_memory_desc_t desc, blocked_form **out);

/* Within a run, on a team from team_size. `plain` is row-major. */
weir_status blocked_form_pack(const blocked_form *form, const kernel_run *run, int team,
                              const float *plain, float *packed);
weir_status blocked_form_unpack(const blocked_form *form, const kernel_run *run, int team,
                                const float *packed, float *plain);

/* Asks for constant input `index` in this form. */
weir_status blocked_form_request(blocked_form *form, weight_source *weights, int index);

#endif
