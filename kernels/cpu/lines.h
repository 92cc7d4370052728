/* A convolution's or a pool's channels-last tensors, seen as lines of pixels. */
#ifndef WEIR_KERNELS_CPU_LINES_H
#define WEIR_KERNELS_CPU_LINES_H

#include "engine/base/util.h"
#include "kernels/window.h"

enum { DEPTH, HEIGHT, WIDTH };

typedef struct line_geometry {
    window_geometry window; /* Of rank 3, with the added axes first. */
    int64_t channels;       /* Of the input. */
    int64_t count;          /* Of the output's lines, in all images. */
} line_geometry;

static inline line_geometry line_geometry_over(window_geometry given, const tensor_desc *input) {
    line_geometry lines = {.window.rank = MAX_SPATIAL_RANK, .channels = input->dims[1]};
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        lines.window.axes[i] = given.axes[(i + given.rank) % MAX_SPATIAL_RANK];
    }
    lines.count =
        input->dims[0] * lines.window.axes[DEPTH].output * lines.window.axes[HEIGHT].output;
    return lines;
}

static inline line_geometry line_geometry_of(const op_call *call) {
    return line_geometry_over(window_of(call), call->inputs);
}

/* How many floats one image of the input has. */
static inline int64_t image_floats(const line_geometry *lines) {
    const window_axis *axes = lines->window.axes;
    return axes[DEPTH].input * axes[HEIGHT].input * axes[WIDTH].input * lines->channels;
}

typedef struct output_line {
    const float *image; /* In the input. */
    int64_t z, y;
} output_line;

static inline output_line output_line_at(const line_geometry *lines, const float *input,
                                         int64_t index) {
    const window_axis *axes = lines->window.axes;
    int64_t plane = index / axes[HEIGHT].output, image = plane / axes[DEPTH].output;
    return (output_line){input + image * image_floats(lines), plane % axes[DEPTH].output,
                         index % axes[HEIGHT].output};
}

/* The image's line at (z, y), or NULL if that is padding. */
static inline const float *line_at(const line_geometry *lines, const float *image, int64_t z,
                                   int64_t y) {
    const window_axis *axes = lines->window.axes;
    if (z < 0 || z >= axes[DEPTH].input || y < 0 || y >= axes[HEIGHT].input) return NULL;
    return image + (z * axes[HEIGHT].input + y) * axes[WIDTH].input * lines->channels;
}

/* Lists `count` pixels of `line`, which may be NULL, from `first` on. Padding is `zeros`. */
static inline void list_line(const line_geometry *lines, const float *line, int64_t first,
                             int64_t count, const float *zeros, const float **pixels) {
    const int64_t width = line ? lines->window.axes[WIDTH].input : 0, channels = lines->channels;
    for (int64_t x = first; x < first + count; x++) {
        *pixels++ = x >= 0 && x < width ? line + x * channels : zeros;
    }
}

static inline int64_t tap_position(const window_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride - axis->pad_begin + tap * axis->dilation;
}

/* How many of the first outputs have `tap` before position `limit` of the input. */
static inline int64_t outputs_before(const window_axis *axis, int64_t tap, int64_t limit) {
    int64_t distance = limit - tap_position(axis, 0, tap);
    return distance <= 0 ? 0 : MIN(ceil_div(distance, axis->stride), axis->output);
}

/* The input line under taps (z, y) of an output line's windows, or NULL. */
static inline const float *line_under(const line_geometry *lines, output_line line, int64_t z,
                                      int64_t y) {
    return line_at(lines, line.image, tap_position(&lines->window.axes[DEPTH], line.z, z),
                   tap_position(&lines->window.axes[HEIGHT], line.y, y));
}

#endif
