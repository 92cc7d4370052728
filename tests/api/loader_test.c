/* tests/train/test_data.py holds the file formats against NumPy and Python's gzip. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/data/order.h"
#include "engine/base/util.h"
#include "tests/support/engines.h"

enum { MAX_ROWS = 70 };

/* Each row holds its own number. */
static weir_data *numbered(int64_t rows) {
    uint8_t numbers[MAX_ROWS];
    for (int i = 0; i < MAX_ROWS; i++) numbers[i] = (uint8_t)i;
    weir_data *data;
    CHECK_OK(weir_data_create("numbers", &(weir_shape){WEIR_UINT8, 1, {rows}}, numbers, &data));
    return data;
}

static weir_loader *start_loader(weir_engine *engine, weir_column column,
                                 weir_loader_options options) {
    options.struct_size = sizeof options;
    options.columns = &column;
    options.column_count = 1;
    weir_loader *loader;
    CHECK_OK(weir_loader_create(engine, &options, &loader));
    return loader;
}

static const weir_loader_batch *next_batch(weir_loader *loader) {
    const weir_loader_batch *batch;
    CHECK_OK(weir_loader_next(loader, &batch));
    return batch;
}

/* Joins the parts that the processes get of the batch `options.first_batch`. */
static size_t read_in_parts(weir_engine *engine, weir_data *data, weir_loader_options options,
                            uint8_t *rows) {
    size_t count = 0;
    for (; options.process < options.process_count; options.process++) {
        weir_loader *loader = start_loader(engine, (weir_column){.data = data}, options);
        const weir_loader_batch *part = next_batch(loader);
        CHECK_EQ(part->first_row, count);
        CHECK(part->rows <= options.batch_size / (uint64_t)options.process_count + 1);
        CHECK_OK(weir_tensor_read(part->tensors[0], rows + count, part->rows));
        count += part->rows;
        weir_loader_release(loader);
    }
    return count;
}

static void check_epochs(weir_engine *engine, uint64_t rows, weir_loader_options options,
                         int process_count) {
    weir_data *data = numbered((int64_t)rows);
    weir_loader *whole = start_loader(engine, (weir_column){.data = data}, options);
    uint64_t batches = weir_loader_batch_count(rows, options.batch_size, options.drops_last);
    options.process_count = process_count;
    for (uint64_t epoch = 0; epoch < 2; epoch++) {
        bool seen[MAX_ROWS] = {0};
        uint64_t count = 0;
        for (uint64_t index = 0; index < batches; index++, options.first_batch++) {
            const weir_loader_batch *batch = next_batch(whole);
            CHECK(batch->epoch == epoch && batch->index == index);
            uint8_t expected[MAX_ROWS], joined[MAX_ROWS];
            CHECK_OK(weir_tensor_read(batch->tensors[0], expected, batch->rows));
            CHECK_EQ(read_in_parts(engine, data, options, joined), batch->rows);
            CHECK(!memcmp(joined, expected, batch->rows));
            for (uint64_t i = 0; i < batch->rows; i++, count++) {
                CHECK(expected[i] < rows && !seen[expected[i]]);
                CHECK(options.shuffles || expected[i] == count);
                seen[expected[i]] = true;
            }
        }
        CHECK_EQ(count, options.drops_last ? rows - rows % options.batch_size : rows);
    }
    weir_loader_release(whole);
    weir_data_release(data);
}

TEST(loader, an_epoch_has_each_row_once_however_it_is_divided_or_resumed) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    test_random random = {1};
    for (int trial = 0; trial < 24; trial++) {
        test_note("trial %d", trial);
        uint64_t rows = (uint64_t)random_int(&random, 1, MAX_ROWS);
        weir_loader_options options = {.shuffles = trial % 4, .seed = (uint64_t)trial};
        options.batch_size = (uint64_t)random_int(&random, (int64_t)rows / 6 + 1, 40);
        options.drops_last = trial % 3 == 0 && options.batch_size <= rows;
        check_epochs(engine, rows, options, trial % 5 + 1);
    }
    finish_engine(engine);
}

TEST(loader, every_order_of_four_rows_is_as_likely) {
    enum { EPOCHS = 24000, ORDERS = 24 };
    int counts[256] = {0};
    for (uint64_t epoch = 0; epoch < EPOCHS; epoch++) {
        uint64_t order = 0;
        for (uint64_t place = 0; place < 4; place++) {
            order = order * 4 + shuffled_row(epoch % 2, epoch / 2, 4, place);
        }
        counts[order]++;
    }
    double chi_squared = 0, expected = (double)EPOCHS / ORDERS;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i]) chi_squared += (counts[i] - expected) * (counts[i] - expected) / expected;
    }
    CHECK(chi_squared < 49.7); /* Chance passes this once in a thousand times. */
}

TEST(loader, the_order_is_that_of_earlier_checkpoints) {
    CHECK_EQ(shuffled_row(7, 3, 60000, 0), 55209);
    CHECK_EQ(shuffled_row(0, 0, UINT64_C(1) << 47, 5), 75895877836947);
}

TEST(loader, values_are_converted_or_refused) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_loader_options options = {.batch_size = 40};
    weir_data *data = numbered(MAX_ROWS);
    weir_loader *loader = start_loader(
        engine, (weir_column){data, {WEIR_FLOAT64, 3, {0, 1, 1}}, .scales_bytes = 1}, options);
    double scaled[40];
    CHECK_OK(weir_tensor_read(next_batch(loader)->tensors[0], scaled, sizeof scaled));
    for (int i = 0; i < 40; i++) CHECK(scaled[i] == i / 255.0);
    weir_loader_release(loader);

    void *unused;
    loader = start_loader(engine, (weir_column){data, .classes = 69}, options);
    CHECK_OK(weir_tensor_data(next_batch(loader)->tensors[0], &unused));
    CHECK_FAILS(weir_tensor_data(next_batch(loader)->tensors[0], &unused), WEIR_INVALID_ARGUMENT,
                "numbers: the label 69 in row 69 is out of range");
    weir_loader_release(loader);
    weir_data_release(data);

    const int64_t wide[] = {1, 2, 3, INT64_C(1) << 31};
    CHECK_OK(weir_data_create("wide", &(weir_shape){WEIR_INT64, 2, {2, 2}}, wide, &data));
    loader = start_loader(engine, (weir_column){data, .shape.dtype = WEIR_INT32}, options);
    weir_data_release(data);
    CHECK_FAILS(weir_tensor_data(next_batch(loader)->tensors[0], &unused), WEIR_INVALID_ARGUMENT,
                "wide: row 1 has the value 2147483648, which is no int32");
    weir_loader_release(loader);
    finish_engine(engine);
}

TEST(loader, wrong_options_are_refused) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_column columns[] = {{.data = numbered(5)}, {.data = numbered(6)}};
    weir_loader_options options = {sizeof options, columns, 2, .batch_size = 6};
    weir_loader *loader;
    CHECK_FAILS(weir_loader_create(engine, &options, &loader), WEIR_INVALID_ARGUMENT,
                "numbers has 5 rows, but numbers has 6");
    options.column_count = options.drops_last = 1;
    CHECK_FAILS(weir_loader_create(engine, &options, &loader), WEIR_INVALID_ARGUMENT,
                "all would be dropped");
    options.process = 1;
    CHECK_FAILS(weir_loader_create(engine, &options, &loader), WEIR_INVALID_ARGUMENT,
                "no process 1 among 1");
    columns[0].shape = (weir_shape){WEIR_FLOAT32, 2, {0, 3}};
    CHECK_FAILS(weir_loader_create(engine, &options, &loader), WEIR_INVALID_ARGUMENT,
                "a row has 1 elements, but 3 are needed");
    for (size_t i = 0; i < COUNT_OF(columns); i++) weir_data_release(columns[i].data);
    finish_engine(engine);
}

TEST(loader, a_file_larger_than_memory_is_read_until_it_shrinks) {
    /* 2^29 rows of 1,024 int16: a terabyte of holes, but for the first element. */
    static const uint8_t start[] = {0, 0, 0x0B, 2, 0x20, 0, 0, 0, 0, 0, 4, 0, 1, 2};
    const char *path = test_path("huge.idx");
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(start, sizeof start, 1, file) == 1 && fclose(file) == 0);
    CHECK(truncate(path, 12 + (INT64_C(1) << 40)) == 0);
    weir_data *data;
    CHECK_OK(weir_data_open(path, &data));

    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_loader_options options = {.batch_size = 3};
    weir_loader *loader = start_loader(engine, (weir_column){.data = data}, options);
    void *rows;
    CHECK_OK(weir_tensor_data(next_batch(loader)->tensors[0], &rows));
    CHECK_EQ(*(int16_t *)rows, 0x102);
    weir_loader_release(loader);
    CHECK_OK(weir_engine_wait(engine));

    CHECK(truncate(path, 4096) == 0);
    options.shuffles = 1;
    loader = start_loader(engine, (weir_column){.data = data}, options);
    CHECK_FAILS(weir_tensor_data(next_batch(loader)->tensors[0], &rows), WEIR_IO_ERROR,
                "huge.idx: the file shrank");
    weir_loader_release(loader);
    weir_data_release(data);
    finish_engine(engine);
}

TEST(gpu_loader, batches_come_from_pinned_memory) {
    test_require_gpus(1);
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_data *data = numbered(9);
    weir_loader *loader = start_loader(engine, (weir_column){.data = data},
                                       (weir_loader_options){.batch_size = 9, .device = GPU(0)});
    weir_tensor *on_gpu;
    CHECK_OK(weir_tensor_create_on(engine, GPU(0), weir_data_shape(data), &on_gpu));
    CHECK_OK(weir_tensor_copy(on_gpu, next_batch(loader)->tensors[0]));
    weir_loader_release(loader);
    uint8_t rows[9];
    CHECK_OK(weir_tensor_read(on_gpu, rows, sizeof rows));
    for (int i = 0; i < 9; i++) CHECK_EQ(rows[i], i);
    weir_memory_stats ordinary = {.struct_size = sizeof ordinary};
    CHECK_OK(weir_engine_memory(engine, THE_CPU, &ordinary));
    CHECK(ordinary.block_allocations < 3); /* So many batches were gathered. */
    weir_tensor_release(on_gpu);
    weir_data_release(data);
    finish_engine(engine);
}
