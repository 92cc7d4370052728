#pragma once

#include "kernels/cuda/rows.cuh"

/* Normalises the elements of a cached_row. Its second pass sums differences from a rough mean, so a
 * large offset costs neither the mean nor the variance any precision. */
template <class T> struct row_moments {
    T rough, rest, inverse_deviation;

    template <class Row> row_moments(const Row &row, T length, float epsilon) {
        rough = row.reduce(
                    T(0), [](T x) { return x; }, plus()) /
                length;
        T sum = T(0), squares = T(0);
        row.for_each([&](auto values, int64_t) {
            for (T x : values.lane) {
                sum += x - rough;
                squares += (x - rough) * (x - rough);
            }
        });
        rest = group_reduce(sum, plus()) / length;
        T variance = greater()(group_reduce(squares, plus()) / length - rest * rest, T(0));
        inverse_deviation = rsqrt(variance + epsilon);
    }

    T operator()(T x) const {
        return (x - rough - rest) * inverse_deviation;
    }
};
