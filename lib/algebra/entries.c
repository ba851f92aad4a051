/* entries.c: between compressed sparse rows and the places of their entries, on any device. */
#include "lib/algebra/algebra.h"

#include <string.h>

enum { GRAIN_ENTRIES = 32768 /* worth a thread */ };

/* SEARCH declares PLACE as the first from LOW up to HIGH at which SORTED is at least VALUE. */
#define SEARCH_SOURCE                                                                              \
    "#define SEARCH(place, sorted, low, high, value) \\\n"                                         \
    "    int place = low; \\\n"                                                                    \
    "    for (int end = high; place < end;) { \\\n"                                                \
    "        int middle = place + (end - place) / 2; \\\n"                                         \
    "        if (sorted[middle] < (value)) place = middle + 1; else end = middle; \\\n"            \
    "    }\n"

static weft_gpu_kernel longest_kernel = {
    .entry = "sparse_longest",
    .source =
        "KERNEL void sparse_longest(GLOBAL const int *offsets, s64 rows, GLOBAL int *most) {\n"
        "    EACH(row, rows) {\n"
        "        int length = offsets[row + 1] - offsets[row];\n"
        "        if (length > *most) atomicMax(most, length);\n"
        "    }\n"
        "}\n"};

static weft_rt_status find_longest_row(weft_stream *stream, weft_csr *a)
{
    int32_t most = 0;
    weft_argument arguments[] = {weft_argument_buffer(&a->offsets, WEFT_READ),
                                 WEFT_ARGUMENT_VALUE(a->rows),
                                 {.value = NULL}};
    /* A thread takes several rows, so that few of them meet at the first maximum. */
    WEFT_RT_TRY(weft_gpu_kernel_ask(stream, &longest_kernel, WEFT_F32, a->rows / 16 + 1, arguments,
                                    sizeof arguments / sizeof *arguments, &most, sizeof most));
    a->longest_row = most;
    return WEFT_RT_OK;
}

static weft_gpu_kernel index_kernel = {
    .entry = "sparse_index",
    .source = SEARCH_SOURCE
    "KERNEL void sparse_index(GLOBAL int *offsets, GLOBAL int *indices,\n"
    "    GLOBAL const real *values, GLOBAL const s64 *keys, s64 count, s64 rows,\n"
    "    s64 columns, GLOBAL int *is_invalid) {\n"
    "    EACH(i, count) {\n"
    "        s64 key = keys[i], before = i > 0 ? keys[i - 1] : -1;\n"
    "        if (key <= before || key >= rows * columns || !isfinite(values[i]))\n"
    "            *is_invalid = 1;\n"
    "        else\n"
    "            indices[i] = (int)(key % columns);\n"
    "    }\n"
    "    EACH(row, rows + 1) {\n"
    "        SEARCH(first, keys, 0, count, row * columns)\n"
    "        offsets[row] = first;\n"
    "    }\n"
    "}\n"};

weft_rt_status weft_csr_index(weft_stream *stream, weft_csr *a, const weft_view *keys,
                              bool *is_valid)
{
    int32_t is_invalid = 0;
    int64_t count = keys->shape[0];
    weft_argument arguments[] = {weft_argument_buffer(&a->offsets, WEFT_WRITE),
                                 weft_argument_buffer(&a->indices, WEFT_WRITE),
                                 weft_argument_buffer(&a->values, WEFT_READ),
                                 weft_argument_buffer(keys, WEFT_READ),
                                 WEFT_ARGUMENT_VALUE(count),
                                 WEFT_ARGUMENT_VALUE(a->rows),
                                 WEFT_ARGUMENT_VALUE(a->columns),
                                 {.value = NULL}};
    WEFT_RT_TRY(weft_gpu_kernel_ask(
        stream, &index_kernel, a->values.type, count > a->rows ? count : a->rows + 1, arguments,
        sizeof arguments / sizeof *arguments, &is_invalid, sizeof is_invalid));
    *is_valid = !is_invalid;
    return is_invalid ? WEFT_RT_OK : find_longest_row(stream, a);
}

weft_rt_status weft_csr_transpose(weft_stream *stream, weft_call_function *function,
                                  const weft_csr *a, weft_csr *transpose)
{
    weft_sparse_call call = {.type = a->values.type,
                             .rows = a->rows,
                             .columns = a->columns,
                             .count = a->values.shape[0]};
    weft_operand operands[] = {{&a->offsets, WEFT_READ},
                               {&a->indices, WEFT_READ},
                               {&a->values, WEFT_READ},
                               {&transpose->offsets, WEFT_WRITE},
                               {&transpose->indices, WEFT_WRITE},
                               {&transpose->values, WEFT_WRITE},
                               {0}};
    WEFT_RT_TRY(weft_library_run(stream, "sparse transpose", function, &call.base, operands));
    return find_longest_row(stream, transpose);
}

/* ---- From compressed rows. On the host, operand 3 is the result. ---- */

typedef struct expansion {
    weft_library_call base;
    const weft_csr *a;
    int64_t rows, grain;
    void (*body)(void *context, int64_t begin, int64_t end);
} expansion;

static inline void copy_value(const expansion *self, int64_t to, int64_t from)
{
    void *const *operands = self->base.operands;
    if (self->a->values.type == WEFT_F64)
        ((double *)operands[3])[to] = ((const double *)operands[2])[from];
    else
        ((float *)operands[3])[to] = ((const float *)operands[2])[from];
}

static void clear_values(const expansion *self, int64_t begin, int64_t end)
{
    size_t size = weft_dtype_size(self->a->values.type);
    memset((char *)self->base.operands[3] + begin * size, 0, (end - begin) * size);
}

static void expand_rows(void *context, int64_t begin, int64_t end)
{
    const expansion *self = context;
    const int32_t *offsets = self->base.operands[0];
    int32_t *rows = self->base.operands[3];
    for (int64_t row = begin, i = offsets[begin]; row < end; row++)
        for (int64_t last = offsets[row + 1]; i < last; i++)
            rows[i] = (int32_t)row;
}

static void expand_diagonal(void *context, int64_t begin, int64_t end)
{
    const expansion self = *(const expansion *)context;
    const int32_t *offsets = self.base.operands[0], *indices = self.base.operands[1];
    clear_values(&self, begin, end);
    for (int64_t row = begin; row < end; row++) {
        int64_t place = offsets[row], left = offsets[row + 1] - place;
        for (; left > 1; left -= left / 2)
            place += indices[place + left / 2] <= row ? left / 2 : 0;
        if (left > 0 && indices[place] == row)
            copy_value(&self, row, place);
    }
}

static void expand_dense(void *context, int64_t begin, int64_t end)
{
    const expansion self = *(const expansion *)context;
    const int32_t *offsets = self.base.operands[0], *indices = self.base.operands[1];
    int64_t columns = self.a->columns, band = 2048 / columns + 1;
    for (int64_t row = begin, cleared = begin; row < end; row++) {
        /* A few rows at a time, so that they are still in the cache. */
        if (row == cleared) {
            cleared = row + band < end ? row + band : end;
            clear_values(&self, row * columns, cleared * columns);
        }
        for (int64_t i = offsets[row]; i < offsets[row + 1]; i++)
            copy_value(&self, row * columns + indices[i], i);
    }
}

static weft_rt_status expand_on_host(void *context, void *native_stream)
{
    (void)native_stream;
    const expansion *self = context;
    weft_parallel_for(self->rows, self->grain, self->body, context);
    return WEFT_RT_OK;
}

_Static_assert(WEFT_CSR_ROWS == 0 && WEFT_CSR_DIAGONAL == 1, "the kernel spells out the forms");
static weft_gpu_kernel expand_kernel = {
    .entry = "sparse_expand",
    .source = SEARCH_SOURCE
    "KERNEL void sparse_expand(GLOBAL real *to, GLOBAL const int *offsets,\n"
    "    GLOBAL const int *indices, GLOBAL const real *values, s64 rows, s64 columns,\n"
    "    s64 count, int form) {\n"
    "    EACH(i, count) {\n"
    "        if (form == 1) {\n"
    "            int last = offsets[i + 1];\n"
    "            SEARCH(at, indices, offsets[i], last, i)\n"
    "            to[i] = at < last && indices[at] == i ? values[at] : 0;\n"
    "            continue;\n"
    "        }\n"
    "        SEARCH(next, offsets, 1, rows, i + 1)\n"
    "        if (form == 0) ((GLOBAL int *)to)[i] = next - 1;\n"
    "        else to[(next - 1) * columns + indices[i]] = values[i];\n"
    "    }\n"
    "}\n"};

static weft_rt_status expand_on_gpu(weft_stream *stream, const weft_csr *a, weft_csr_form form,
                                    const weft_view *to)
{
    int64_t count = (form == WEFT_CSR_DIAGONAL ? to : &a->values)->shape[0];
    int32_t which = form;
    if (form == WEFT_CSR_DENSE)
        WEFT_RT_TRY(weft_fill(stream, to, &(double){0}));
    weft_argument arguments[] = {
        weft_argument_buffer(to, form == WEFT_CSR_DENSE ? WEFT_UPDATE : WEFT_WRITE),
        weft_argument_buffer(&a->offsets, WEFT_READ),
        weft_argument_buffer(&a->indices, WEFT_READ),
        weft_argument_buffer(&a->values, WEFT_READ),
        WEFT_ARGUMENT_VALUE(a->rows),
        WEFT_ARGUMENT_VALUE(a->columns),
        WEFT_ARGUMENT_VALUE(count),
        WEFT_ARGUMENT_VALUE(which)};
    return weft_gpu_kernel_launch(stream, &expand_kernel, a->values.type, count,
                                  &WEFT_LAUNCH_OF(arguments));
}

weft_rt_status weft_csr_expand(weft_stream *stream, const weft_csr *a, weft_csr_form form,
                               const weft_view *to)
{
    static void (*const bodies[])(void *, int64_t,
                                  int64_t) = {[WEFT_CSR_ROWS] = expand_rows,
                                              [WEFT_CSR_DIAGONAL] = expand_diagonal,
                                              [WEFT_CSR_DENSE] = expand_dense};
    int64_t count = weft_view_count(to);
    if (count == 0)
        return WEFT_RT_OK;
    if (weft_kind_of(weft_stream_device(stream)) != WEFT_DEVICE_CPU)
        return expand_on_gpu(stream, a, form, to);
    expansion self = {.a = a, .body = bodies[form]};
    self.rows = form == WEFT_CSR_DIAGONAL ? count : a->rows;
    self.grain = GRAIN_ENTRIES / (count / self.rows + 4) + 1;
    weft_operand operands[] = {{&a->offsets, WEFT_READ},
                               {&a->indices, WEFT_READ},
                               {&a->values, WEFT_READ},
                               {to, WEFT_WRITE},
                               {0}};
    return weft_library_run(stream, "sparse entries", expand_on_host, &self.base, operands);
}
