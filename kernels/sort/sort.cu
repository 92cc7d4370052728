#include "kernels/cuda/common.cuh"
#include "kernels/sort/sort_args.h"

/* One pass of a merge sort. Each element bisects the neighbouring run to find its new place. */
KERNEL weir_sort_merge(const sort_args args) {
    const sort_layout &layout = args.layout;
    const void *x = args.tensors.inputs[0];
    for_each_index(layout.rows * layout.length, [&](int64_t index) {
        int64_t row = index / layout.length, own = index - row * layout.length;
        sort_row starts = sort_row_at(&layout, row);
        auto entry_at = [&](int64_t at) {
            return args.from ? args.from[row * layout.length + at]
                             : sort_entry_at(&layout, x, starts, at);
        };
        sort_entry entry = entry_at(own);
        int64_t start = own & -args.run, neighbour = start ^ args.run;
        int64_t low = neighbour, high = lesser()(neighbour + args.run, layout.length);
        while (low < high) {
            int64_t middle = (low + high) >> 1, key = entry_at(middle).key;
            if (key < entry.key || (key == entry.key && neighbour < start)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        int64_t place = (start & neighbour) + (own - start) + (low - neighbour);
        if (args.to) {
            args.to[row * layout.length + place] = entry;
        } else if (place < layout.kept) {
            sort_store(&layout, x, args.tensors.output, starts, place, entry.position);
        }
    });
}
