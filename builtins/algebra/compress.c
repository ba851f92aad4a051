/* compress.c: sorting entries into compressed rows, on the host. */
#include "builtins/algebra/sparse.h"
#include "builtins/kernel/dense.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { GRAIN_ENTRIES = 16384, SHORT_ROW = 32 };

/* A stable counting sort of entries by row. Each thread takes a piece of them, and has its own
 * cursor for each row. */
typedef struct grouping {
    const int32_t *rows;
    int64_t count, row_count, piece_entries;
    int32_t *cursors;
    weft_value owner;
} grouping;

static int32_t *cursors_at(const grouping *self, int64_t entry)
{
    return self->cursors + entry / self->piece_entries * self->row_count;
}

/* The end of the piece that starts at BEGIN. */
static int64_t piece_end(const grouping *self, int64_t begin)
{
    return begin + self->piece_entries < self->count ? begin + self->piece_entries : self->count;
}

static void count_rows(void *context, int64_t begin, int64_t end)
{
    const grouping *self = context;
    while (begin < end) {
        int32_t *counts = cursors_at(self, begin);
        for (int64_t last = piece_end(self, begin); begin < last; begin++)
            counts[self->rows[begin]]++;
    }
}

/* Fill in where each row STARTS, and one more. Free the result's owner once the entries are placed.
 */
static grouping begin_grouping(weft_vm *vm, const int32_t *rows, int64_t count, int64_t row_count,
                               int32_t *starts)
{
    int64_t pieces = count / (row_count + GRAIN_ENTRIES) + 1;
    int threads = weft_device_describe(weft_device_cpu())->compute_units;
    pieces = pieces < threads ? pieces : threads;
    grouping self = {rows, count, row_count, count / pieces + 1, NULL, WEFT_FALSE};
    self.owner = weft_host_vector(vm, WEFT_S32, pieces * row_count + 1, (void *)&self.cursors);
    memset(self.cursors, 0, pieces * row_count * sizeof *self.cursors);
    weft_parallel_for(count, self.piece_entries, count_rows, &self);
    int32_t total = 0;
    for (int64_t row = 0; row < row_count; row++) {
        starts[row] = total;
        for (int64_t at = row; at < pieces * row_count; at += row_count) {
            int32_t entries = self.cursors[at];
            self.cursors[at] = total;
            total += entries;
        }
    }
    starts[row_count] = total;
    return self;
}

static int32_t longest_row(const int32_t *offsets, int64_t rows)
{
    int32_t most = 0;
    for (int64_t row = 0; row < rows; row++)
        most = offsets[row + 1] - offsets[row] > most ? offsets[row + 1] - offsets[row] : most;
    return most;
}

/* ---- Triplets ---- */

/* A key is an entry's column above its place among the triplets, so that sorting a row's keys
 * leaves repeated entries in the order in which they were given. */
typedef struct compression {
    const weft_triplets *triplets;
    grouping grouping;
    int32_t *key_starts; /* for each row, and one more */
    uint64_t *keys;
    int32_t *offsets, *indices;
    void *values;
    bool is_double;
    _Atomic uint32_t bad_entry; /* the first triplet to end a sum that is not finite */
} compression;

static void place_keys(void *context, int64_t begin, int64_t end)
{
    const compression *self = context;
    const int32_t *rows = self->triplets->rows, *columns = self->triplets->columns;
    uint64_t *keys = self->keys;
    while (begin < end) {
        int32_t *cursors = cursors_at(&self->grouping, begin);
        for (int64_t last = piece_end(&self->grouping, begin); begin < last; begin++)
            keys[cursors[rows[begin]]++] = (uint64_t)columns[begin] << 32 | begin;
    }
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static void sort_keys(uint64_t *keys, int32_t count)
{
    int32_t sorted = 1;
    while (sorted < count && keys[sorted - 1] < keys[sorted])
        sorted++;
    if (sorted < count && count > SHORT_ROW) {
        if (!weft_sort_with_vectors(WEFT_S64, keys, keys, 1, count))
            qsort(keys, count, sizeof *keys, compare_keys);
        return;
    }
    /* An insertion sort without the branches that shuffled keys would mispredict. */
    for (; sorted < count; sorted++) {
        uint64_t key = keys[sorted];
        for (int32_t i = 0; i < sorted; i++) {
            uint64_t other = keys[i];
            keys[i] = other < key ? other : key;
            key = other < key ? key : other;
        }
        keys[sorted] = key;
    }
}

/* Leaves the number of distinct columns of each row in the offset after the row's own. */
static void sort_rows(void *context, int64_t begin, int64_t end)
{
    compression *self = context;
    for (int64_t row = begin; row < end; row++) {
        uint64_t *keys = self->keys + self->key_starts[row];
        int32_t count = self->key_starts[row + 1] - self->key_starts[row], distinct = count > 0;
        sort_keys(keys, count);
        for (int32_t i = 1; i < count; i++)
            distinct += keys[i] >> 32 != keys[i - 1] >> 32;
        self->offsets[row + 1] = distinct;
    }
}

static void note_bad_entry(compression *self, uint32_t entry)
{
    uint32_t first = self->bad_entry;
    while (entry < first && !atomic_compare_exchange_weak(&self->bad_entry, &first, entry))
        continue;
}

static void sum_rows(void *context, int64_t begin, int64_t end)
{
    compression *self = context;
    const double *values = self->triplets->values;
    for (int64_t row = begin; row < end; row++) {
        const uint64_t *key = self->keys + self->key_starts[row];
        const uint64_t *last = self->keys + self->key_starts[row + 1];
        for (int32_t place = self->offsets[row]; key < last; place++) {
            uint64_t column = *key >> 32;
            double sum = values[(uint32_t)*key++];
            while (key < last && *key >> 32 == column)
                sum += values[(uint32_t)*key++];
            self->indices[place] = (int32_t)column;
            if (self->is_double)
                ((double *)self->values)[place] = sum;
            else
                sum = ((float *)self->values)[place] = (float)sum;
            if (!isfinite(sum))
                note_bad_entry(self, (uint32_t)key[-1]);
        }
    }
}

static _Noreturn void refuse_entry(weft_vm *vm, const weft_triplets *triplets, int64_t entry)
{
    /* The cause may be an earlier entry in the same place. */
    for (int64_t i = entry; i >= 0 && isfinite(triplets->values[entry]); i--)
        if (triplets->rows[i] == triplets->rows[entry] &&
            triplets->columns[i] == triplets->columns[entry])
            entry = i;
    double value = triplets->values[entry];
    WEFT_RAISE(vm,
               isnan(value)   ? "the input holds a NaN at this row and column"
               : isinf(value) ? "the input holds an infinity at this row and column"
                              : "the element at this row and column is not finite in its type",
               weft_fixnum(triplets->rows[entry]), weft_fixnum(triplets->columns[entry]));
}

weft_value weft_triplets_compress(weft_vm *vm, weft_triplets *triplets, weft_dtype type,
                                  weft_device *device)
{
    int64_t rows = triplets->shape[0];
    compression self = {
        .triplets = triplets, .is_double = type == WEFT_F64, .bad_entry = UINT32_MAX};
    weft_sparse parts = {.rows = rows, .columns = triplets->shape[1]};
    weft_value keys = weft_host_vector(vm, WEFT_S64, triplets->count, (void *)&self.keys);
    weft_value key_starts = weft_host_vector(vm, WEFT_S32, rows + 1, (void *)&self.key_starts);
    parts.offsets = weft_host_vector(vm, WEFT_S32, rows + 1, (void *)&self.offsets);
    int64_t grain = GRAIN_ENTRIES / (triplets->count / (rows + 1) + 1) + 1;

    self.grouping = begin_grouping(vm, triplets->rows, triplets->count, rows, self.key_starts);
    weft_parallel_for(triplets->count, self.grouping.piece_entries, place_keys, &self);
    weft_array_free(vm, self.grouping.owner);
    weft_parallel_for(rows, grain, sort_rows, &self);
    self.offsets[0] = 0;
    for (int32_t row = 0, total = 0; row < rows; row++)
        self.offsets[row + 1] = total += self.offsets[row + 1];
    parts.longest_row = longest_row(self.offsets, rows);
    parts.indices = weft_host_vector(vm, WEFT_S32, self.offsets[rows], (void *)&self.indices);
    parts.values = weft_host_vector(vm, type, self.offsets[rows], (void *)&self.values);
    weft_parallel_for(rows, grain, sum_rows, &self);
    if (self.bad_entry != UINT32_MAX)
        refuse_entry(vm, triplets, self.bad_entry);

    weft_array_free(vm, keys);
    weft_array_free(vm, key_starts);
    weft_triplets_free(vm, triplets);
    return weft_sparse_on(vm, &parts, device);
}

/* ---- The transpose ---- */

typedef struct transposition {
    grouping grouping; /* by the columns of the given matrix */
    const int32_t *given_offsets;
    const void *given_values;
    int32_t *indices;
    void *values;
    bool is_double;
} transposition;

static void place_transposed(void *context, int64_t begin, int64_t end)
{
    const transposition self = *(const transposition *)context;
    for (int32_t row = 0; begin < end;) {
        int32_t *cursors = cursors_at(&self.grouping, begin);
        for (int64_t last = piece_end(&self.grouping, begin); begin < last; begin++) {
            int32_t place = cursors[self.grouping.rows[begin]]++;
            while (self.given_offsets[row + 1] <= begin)
                row++;
            self.indices[place] = row;
            if (self.is_double)
                ((double *)self.values)[place] = ((const double *)self.given_values)[begin];
            else
                ((float *)self.values)[place] = ((const float *)self.given_values)[begin];
        }
    }
}

WEFT_PRIMITIVE(sparse_transpose, "sparse-transpose", "matrix", 1, 1,
               "The procedure of that name in (weft sparse), on the host.")
{
    const weft_sparse *matrix = weft_arg_sparse(vm, argv, 0);
    weft_sparse given = weft_sparse_moved(vm, matrix, weft_device_cpu());
    weft_sparse parts = {.rows = given.columns, .columns = given.rows};
    const weft_view *values = weft_sparse_values(&given);
    transposition self = {.given_offsets = weft_host_array(vm, given.offsets),
                          .given_values = weft_host_array(vm, given.values),
                          .is_double = values->type == WEFT_F64};
    int64_t count = values->shape[0];
    int32_t *offsets = NULL;
    parts.offsets = weft_host_vector(vm, WEFT_S32, parts.rows + 1, (void *)&offsets);
    parts.indices = weft_host_vector(vm, WEFT_S32, count, (void *)&self.indices);
    parts.values = weft_host_vector(vm, values->type, count, (void *)&self.values);
    self.grouping =
        begin_grouping(vm, weft_host_array(vm, given.indices), count, parts.rows, offsets);
    weft_parallel_for(count, self.grouping.piece_entries, place_transposed, &self);
    parts.longest_row = longest_row(offsets, parts.rows);
    weft_array_free(vm, self.grouping.owner);
    WEFT_KEEP(&given);
    return weft_sparse_on(vm, &parts, weft_view_device(weft_sparse_values(matrix)));
}
