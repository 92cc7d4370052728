/* How the output of a 3x3 convolution is cut into the tiles of Winograd's F(4x4, 3x3). */
#ifndef WEIR_KERNELS_CONV_WINOGRAD_TILES_H
#define WEIR_KERNELS_CONV_WINOGRAD_TILES_H

#include "kernels/cpu/lines.h"
#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"

enum { WINOGRAD_SIDE = 3, WINOGRAD_LEAST_CHANNELS = 16 };

typedef struct winograd_tiling {
    int64_t height, down, across, count;
} winograd_tiling;

/* Declines any other convolution. `channels` is the fewer of the input's and the output's. */
static inline weir_status winograd_tiling_init(winograd_tiling *tiling, const line_geometry *lines,
                                               int64_t groups, int64_t channels) {
    const window_axis *axes = lines->window.axes;
    bool suits = axes[DEPTH].size == 1 && groups == 1 && channels >= WINOGRAD_LEAST_CHANNELS;
    for (int i = HEIGHT; i <= WIDTH; i++) {
        suits &= axes[i].size == WINOGRAD_SIDE && axes[i].stride == 1 && axes[i].dilation == 1;
    }
    if (!suits) return decline("not a 3x3 of stride 1 with many channels");
    tiling->height = axes[HEIGHT].output;
    tiling->down = ceil_div(axes[HEIGHT].output, WINOGRAD_TILE);
    tiling->across = ceil_div(axes[WIDTH].output, WINOGRAD_TILE);
    tiling->count = lines->count / tiling->height * tiling->down * tiling->across;
    return WEIR_OK;
}

typedef struct tile_place {
    int64_t line, y, x; /* `line` counts through all of the output's images. */
} tile_place;

static inline tile_place tile_at(const winograd_tiling *tiling, int64_t tile) {
    int64_t row = tile / tiling->across, y = row % tiling->down * WINOGRAD_TILE;
    return (tile_place){row / tiling->down * tiling->height + y, y,
                        tile % tiling->across * WINOGRAD_TILE};
}

/* Lists the WINOGRAD_POSITIONS pixels of the input that a tile reads. Padding is `zeros`. */
static inline void list_patch(const line_geometry *lines, const float *input, tile_place place,
                              const float *zeros, const float **pixels) {
    output_line line = output_line_at(lines, input, place.line);
    for (int y = 0; y < WINOGRAD_PATCH; y++) {
        list_line(lines, line_under(lines, line, 0, y),
                  tap_position(&lines->window.axes[WIDTH], place.x, 0), WINOGRAD_PATCH, zeros,
                  pixels + y * WINOGRAD_PATCH);
    }
}

#endif
