#include "api/train/checkpoint.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "api/train/options.h"
#include "engine/trace/utf8.h"

int checkpoint_part_count(const weir_trainer *trainer, int weight) {
    bool is_trained = trainer->layout.weights[weight].role == WEIR_WEIGHT_TRAINED;
    return 1 + (is_trained ? moment_count(&trainer->options) : 0);
}

bool checkpoint_is_utf8(const char *text) {
    for (size_t length; *text; text += length) {
        if (!(length = utf8_character_length(text))) return false;
    }
    return true;
}

/* JSON holds only UTF-8, so any other name is spelt in hexadecimal. */
const char *checkpoint_tensor_name(region *memory, const char *weight, weight_part part) {
    static const char *const prefixes[] = {
        [PART_VALUE] = "weight", [PART_FIRST_MOMENT] = "moment1", [PART_SECOND_MOMENT] = "moment2"};
    size_t size = sizeof "moment1/" + 2 * strlen(weight);
    char *name = region_alloc(memory, size, 1);
    if (!name) return NULL;
    if (checkpoint_is_utf8(weight)) {
        snprintf(name, size, "%s/%s", prefixes[part], weight);
        return name;
    }
    size_t length = (size_t)snprintf(name, size, "%s#", prefixes[part]);
    for (; *weight; weight++, length += 2)
        snprintf(name + length, size - length, "%02x", (unsigned char)*weight);
    return name;
}

weir_status checkpoint_check_finite(const weight_layout *layout, int weight, weight_part part,
                                    const void *elements) {
    const weight_place *place = &layout->places[weight];
    const float *numbers = elements;
    for (size_t i = 0; place->bucket != FIXED_BUCKET && i < place->bytes / sizeof *numbers; i++) {
        if (isfinite(numbers[i])) continue;
        return fail(WEIR_FAILED,
                    "%s \"%.200s\" is not finite; lower the learning rate, or clip the gradient",
                    part == PART_VALUE ? "the weight" : "a moment of",
                    layout->weights[weight].name);
    }
    return WEIR_OK;
}
