/* tiled.c: a matrix product streamed through a GPU.
 *
 * B stays on the device, and panels of rows of A stream past it: one is uploaded
 * while another is multiplied and a third panel of C is downloaded. So that the
 * device is not idle while B arrives, the head of A goes first, and each slice of
 * B is multiplied into the head of C as it lands. Transfers follow the host's
 * layout, so with row-major operands all are contiguous: narrow columns cross the
 * link at as little as half of its speed.
 *
 * If B does not fit, C is made in blocks of columns. If not even that fits, or
 * the inner dimension dwarfs the others, both operands stream by in slices of it.
 *
 * Pieces on the device are slots of rings, and the ordinary claims on buffers
 * give all the ordering between the streams. */
#include "lib/internal.h"

#include <stdlib.h>

#define RING_SLOTS 4
#define PIECES 12
/* Smaller transfers fall short of the link's speed; larger ones delay the start. */
#define LEAST_PIECE_BYTES (2 * (int64_t)WEFT_MIB)
#define MOST_PIECE_BYTES (16 * (int64_t)WEFT_MIB)
/* Part of a row crosses the link at full speed only if it is this long. */
#define LEAST_RUN_BYTES (64 * (int64_t)WEFT_KIB)
#define MOST_DEVICE_BYTES (16384 * (int64_t)WEFT_MIB)

typedef struct ring {
    weft_buffer *buffer; /* allocated by its first use */
    weft_dtype type;
    int64_t slots, slot_elements, taken;
} ring;

enum { A_HEAD, C_HEAD, A_PANELS, B_PANELS, C_PANELS, LANDING, NARROWED, RING_COUNT };

typedef struct plan {
    weft_device *gpu;
    weft_stream *upload, *arrange, *download, *compute[2];
    weft_dtype type, work_type;
    weft_precision precision;
    int64_t m, n, k;
    bool a_here, b_here, c_here;
    bool copies_a, copies_b;      /* the device cannot multiply it where and as it is */
    int64_t head, panel, columns; /* rows of the head and of a panel; columns of a block */
    bool is_wide;
    int64_t depth; /* of a slice, if neither operand stays; else 0 */
    ring rings[RING_COUNT];
    unsigned turns;
} plan;

/* Every product of two f32 values is exact in f64, and the sums round 2^29 times
 * less, so the result is never less accurate than SGEMM's. */
bool weft_matmul_widens(const weft_device *gpu, int64_t m, int64_t n, int64_t k, weft_dtype type,
                        weft_precision precision)
{
    return type == WEFT_F32 && precision == WEFT_PRECISION_DEFAULT &&
           weft_device_has_fast_f64(gpu) && weft_min64(weft_min64(m, n), k) >= 3072;
}

/* ---- Sizes ---- */

/* How many of LENGTH lines of WIDTH elements go in one transfer. */
static int64_t piece_length(const plan *work, int64_t length, int64_t width)
{
    int64_t line_bytes = width * (int64_t)weft_dtype_size(work->type);
    int64_t most = weft_max64(MOST_PIECE_BYTES / line_bytes, 1024);
    int64_t lines = weft_min64(length / PIECES, most);
    lines = weft_max64(lines, LEAST_PIECE_BYTES / line_bytes);
    return weft_max64(weft_min64(weft_max64(lines / 128, 1) * 128, length), 1);
}

/* Enough rows to keep the device busy while B arrives, but few enough that the
 * rest of the arithmetic still hides all but the tail of the download. */
static int64_t head_rows(const plan *work)
{
    double column_seconds = (double)weft_dtype_size(work->type) / WEFT_LINK_BYTES_PER_SECOND;
    double step_seconds = weft_matmul_step_seconds(work->gpu, work->work_type);
    double busy = column_seconds / step_seconds;
    double hidden = (double)work->m * (1 - (work->c_here ? 0 : 0.92 * busy / (double)work->k));
    /* A small C has no download worth hiding. */
    if (work->m <= work->k / 4)
        hidden = (double)work->m;
    int64_t rows = (int64_t)(busy < hidden ? busy : hidden);
    return rows >= work->m ? work->m : weft_max64(rows, 0) / 128 * 128;
}

/* The library's fastest routines need aligned rows, which cost nothing in a widened copy. */
static int64_t pitch_of(const plan *work, weft_dtype type, int64_t length)
{
    return type == work->type ? length : (int64_t)weft_round_up((size_t)length, 16);
}

static void size_ring(plan *work, int which, bool needed, int64_t slots, int64_t rows,
                      int64_t columns)
{
    weft_dtype type = which >= LANDING ? work->type : work->work_type;
    int64_t elements = pitch_of(work, type, rows) * pitch_of(work, type, columns);
    work->rings[which] = (ring){.type = type,
                                .slots = needed ? slots : 0,
                                .slot_elements = (int64_t)weft_round_up((size_t)elements, 64)};
}

/* Size the rings for the present plan, and give their bytes. */
static double size_rings(plan *work)
{
    bool widens = work->work_type != work->type, stays = work->depth == 0;
    bool copies_a = work->copies_a, copies_b = work->copies_b;
    int64_t depth = stays ? work->k : work->depth, rows = stays ? work->panel : work->head;
    int64_t slots = weft_min64(
        RING_SLOTS, weft_divide_up(stays ? work->m : work->k, stays ? work->panel : work->depth));
    int64_t blocks = work->is_wide && stays ? 2 : 1; /* in flight */
    size_ring(work, A_HEAD, copies_a && stays, blocks, work->head, depth);
    size_ring(work, C_HEAD, true, blocks, work->head, work->columns);
    size_ring(work, A_PANELS, copies_a, slots, rows, depth);
    size_ring(work, B_PANELS, copies_b, stays ? blocks : slots, depth, work->columns);
    size_ring(work, C_PANELS, stays, slots, rows, work->columns);
    int64_t line = weft_max64(weft_max64(depth, work->columns), work->head);
    int64_t piece = weft_min64(stays ? rows : depth, 1024);
    size_ring(work, LANDING, widens && !(work->a_here && work->b_here), RING_SLOTS, piece, line);
    size_ring(work, NARROWED, widens, 1, piece, line);
    double bytes = 0;
    for (const ring *each = work->rings; each < work->rings + RING_COUNT; each++)
        bytes +=
            (double)each->slots * (double)each->slot_elements * (double)weft_dtype_size(each->type);
    return bytes;
}

static int64_t halve(int64_t length)
{
    int64_t half = weft_divide_up(length, 2);
    return half > 512 ? weft_divide_up(half, 128) * 128 : half;
}

static bool is_resident(const plan *work)
{
    return work->a_here && work->b_here && work->c_here;
}

static bool plan_with_b_staying(plan *work, double budget)
{
    /* The download of one block of a wide result overlaps the upload of the next. */
    work->columns = work->n;
    work->is_wide = !work->b_here && !work->c_here && work->n >= 8 * work->m;
    if (work->is_wide)
        work->columns = weft_min64(work->n, weft_max64(piece_length(work, work->n, work->k),
                                                       weft_max64(8 * work->m, 4096)));
    work->panel = is_resident(work)
                      ? work->m
                      : piece_length(work, work->m, weft_max64(work->k, work->columns));
    bool b_is_slow = !work->b_here && piece_length(work, work->k, work->columns) < work->k;
    work->head = b_is_slow ? head_rows(work) : 0;
    while (size_rings(work) > budget) {
        if (work->head + RING_SLOTS * work->panel > work->columns && work->panel > 16) {
            work->head /= 2;
            work->panel = halve(work->panel);
        } else if (work->columns > 64) {
            work->columns = halve(work->columns);
        } else {
            return false;
        }
    }
    return true;
}

static void plan_with_slices(plan *work, double budget)
{
    work->head = work->m;
    work->columns = work->n;
    int64_t run = LEAST_RUN_BYTES / (int64_t)weft_dtype_size(work->type);
    work->depth = weft_max64(piece_length(work, work->k, weft_max64(work->m, work->n)),
                             weft_min64(run, work->k / 6 / 128 * 128));
    while (size_rings(work) > budget) {
        int64_t *longest = work->head >= work->columns ? &work->head : &work->columns;
        if (work->depth * RING_SLOTS > *longest && work->depth > 16)
            longest = &work->depth;
        /* Tiny pieces would take for ever; failing lets the caller free memory. */
        if (*longest <= 16)
            return;
        *longest = halve(*longest);
    }
}

static weft_rt_status make_plan(plan *work)
{
    size_t free_bytes = 0, total_bytes = 0;
    WEFT_RT_TRY(weft_memory_available(work->gpu, &free_bytes, &total_bytes));
    double budget = (double)weft_min64((int64_t)(free_bytes / 4 * 3), MOST_DEVICE_BYTES);
    bool deep = !is_resident(work) && work->k >= 8 * weft_max64(work->m, work->n);
    if (deep || !plan_with_b_staying(work, budget))
        plan_with_slices(work, budget);
    return WEFT_RT_OK;
}

/* ---- Pieces ---- */

static bool is_by_columns(const weft_view *view)
{
    return view->shape[0] > 1 && llabs(view->strides[0]) < llabs(view->strides[1]);
}

/* Up to STEP lines of VIEW along AXIS. */
static weft_view cut(const weft_view *view, int axis, int64_t start, int64_t step)
{
    return weft_view_slice(view, axis, start, weft_min64(step, view->shape[axis] - start));
}

static weft_rt_status take_slot(plan *work, int which, const int64_t shape[2], bool by_columns,
                                weft_view *out)
{
    ring *from = &work->rings[which];
    size_t bytes = (size_t)(from->slots * from->slot_elements) * weft_dtype_size(from->type);
    if (!from->buffer)
        WEFT_RT_TRY(weft_buffer_new(work->gpu, work->upload, bytes, &from->buffer));
    int64_t pitch = pitch_of(work, from->type, shape[!by_columns]);
    *out = (weft_view){.buffer = from->buffer,
                       .offset = from->taken++ % from->slots * from->slot_elements,
                       .type = from->type,
                       .rank = 2,
                       .shape = {shape[0], shape[1]},
                       .strides = {by_columns ? 1 : pitch, by_columns ? pitch : 1}};
    return WEFT_RT_OK;
}

/* Where the device will have the operand FROM: in the host's order, so that the
 * upload is contiguous, or where it is already. */
static weft_rt_status find_place(plan *work, int which, const weft_view *from, weft_view *out)
{
    if (work->rings[which].slots > 0)
        return take_slot(work, which, from->shape, is_by_columns(from), out);
    *out = *from;
    return WEFT_RT_OK;
}

static weft_rt_status load(plan *work, const weft_view *to, const weft_view *from)
{
    if (to->buffer == from->buffer)
        return WEFT_RT_OK;
    if (to->type == from->type)
        return weft_copy(work->upload, to, from);
    bool flipped = to->strides[1] != 1;
    weft_view wide = flipped ? weft_view_flip(to) : *to;
    weft_view narrow = flipped ? weft_view_flip(from) : *from;
    if (from->buffer->device == work->gpu)
        return weft_own_arrange(work->arrange, &wide, &narrow);
    int64_t step = work->rings[LANDING].slot_elements / wide.shape[1];
    for (int64_t row = 0; row < wide.shape[0]; row += step) {
        weft_view source = cut(&narrow, 0, row, step), target = cut(&wide, 0, row, step), landing;
        WEFT_RT_TRY(take_slot(work, LANDING, source.shape, false, &landing));
        WEFT_RT_TRY(weft_copy(work->upload, &landing, &source));
        WEFT_RT_TRY(weft_own_arrange(work->arrange, &target, &landing));
    }
    return WEFT_RT_OK;
}

static weft_rt_status fetch(plan *work, int which, const weft_view *from, weft_view *out)
{
    WEFT_RT_TRY(find_place(work, which, from, out));
    return load(work, out, from);
}

/* Whether the device can write the rows of C where they are. */
static bool is_reachable(const plan *work, const weft_view *c)
{
    return c->buffer->device == work->gpu && c->strides[1] == 1 && c->strides[0] >= c->shape[1];
}

static weft_rt_status find_result_place(plan *work, int which, const weft_view *c, weft_view *out)
{
    if (work->work_type != work->type || !is_reachable(work, c))
        return take_slot(work, which, c->shape, false, out);
    *out = *c;
    return WEFT_RT_OK;
}

static weft_rt_status deliver(plan *work, const weft_view *to, const weft_view *from)
{
    if (to->type == from->type)
        return weft_copy(work->download, to, from);
    if (is_reachable(work, to))
        return weft_own_arrange(work->download, to, from);
    int64_t step = work->rings[NARROWED].slot_elements / to->shape[1];
    for (int64_t row = 0; row < to->shape[0]; row += step) {
        weft_view source = cut(from, 0, row, step), target = cut(to, 0, row, step), narrowed;
        WEFT_RT_TRY(take_slot(work, NARROWED, source.shape, false, &narrowed));
        WEFT_RT_TRY(weft_own_arrange(work->download, &narrowed, &source));
        WEFT_RT_TRY(weft_copy(work->download, &target, &narrowed));
    }
    return WEFT_RT_OK;
}

/* Two streams take turns, so that each product fills the multiprocessors that
 * the end of the last one leaves idle. */
static weft_rt_status multiply(plan *work, const weft_view *c, const weft_view *a,
                               const weft_view *b, double beta)
{
    return weft_matmul_at_once(work->compute[work->turns++ % 2], c, a, b, beta, work->precision);
}

/* A sum that is added to again and again has a half on each of the streams. */
static weft_rt_status multiply_in_halves(plan *work, const weft_view *c, const weft_view *a,
                                         const weft_view *b, double beta)
{
    int64_t half = c->shape[0] > 1024 ? halve(c->shape[0]) : c->shape[0];
    work->turns = 0;
    for (int64_t row = 0; row < c->shape[0]; row += half) {
        weft_view c_half = cut(c, 0, row, half), a_half = cut(a, 0, row, half);
        WEFT_RT_TRY(multiply(work, &c_half, &a_half, b, beta));
    }
    return WEFT_RT_OK;
}

/* ---- A block of columns, with B staying ---- */

/* Load B into HELD, and meanwhile make the head of C. */
static weft_rt_status multiply_head(plan *work, const weft_view *c, const weft_view *a,
                                    const weft_view *b, const weft_view *held)
{
    weft_view a_head, c_head;
    WEFT_RT_TRY(find_result_place(work, C_HEAD, c, &c_head));
    WEFT_RT_TRY(fetch(work, A_HEAD, a, &a_head));
    int axis = is_by_columns(b);
    int64_t step = piece_length(work, b->shape[axis], b->shape[!axis]);
    for (int64_t start = 0; start < b->shape[axis]; start += step) {
        weft_view source = cut(b, axis, start, step), slice = cut(held, axis, start, step);
        WEFT_RT_TRY(load(work, &slice, &source));
        /* Rows of B add to all of the head; columns of B make columns of it. */
        weft_view part = cut(axis == 0 ? &a_head : &c_head, 1, start, step);
        WEFT_RT_TRY(axis == 0 ? multiply_in_halves(work, &c_head, &part, &slice, start > 0)
                              : multiply_in_halves(work, &part, &a_head, &slice, 0));
    }
    return deliver(work, c, &c_head);
}

static weft_rt_status multiply_panel(plan *work, const weft_view *c, const weft_view *a,
                                     const weft_view *held)
{
    weft_view a_panel, c_panel;
    WEFT_RT_TRY(fetch(work, A_PANELS, a, &a_panel));
    WEFT_RT_TRY(find_result_place(work, C_PANELS, c, &c_panel));
    WEFT_RT_TRY(multiply(work, &c_panel, &a_panel, held, 0));
    return deliver(work, c, &c_panel);
}

static weft_rt_status stream_past_b(plan *work, const weft_view *c, const weft_view *a,
                                    const weft_view *b)
{
    weft_view held, c_rows = cut(c, 0, 0, work->head), a_rows = cut(a, 0, 0, work->head);
    WEFT_RT_TRY(find_place(work, B_PANELS, b, &held));
    WEFT_RT_TRY(work->head > 0 ? multiply_head(work, &c_rows, &a_rows, b, &held)
                               : load(work, &held, b));
    for (int64_t row = work->head; row < work->m; row += c_rows.shape[0]) {
        /* Nothing overlaps the last download, so the panels shrink towards it. */
        int64_t left = work->m - row, step = work->panel;
        if (!work->c_here && left < 2 * step && left >= 256 && step >= 256)
            step = left / 256 * 128;
        c_rows = cut(c, 0, row, step);
        a_rows = cut(a, 0, row, step);
        WEFT_RT_TRY(multiply_panel(work, &c_rows, &a_rows, &held));
    }
    return WEFT_RT_OK;
}

/* ---- A block of columns, with both operands streaming ---- */

static weft_rt_status sum_slices(plan *work, const weft_view *c, const weft_view *a,
                                 const weft_view *b)
{
    weft_view sum;
    WEFT_RT_TRY(find_result_place(work, C_HEAD, c, &sum));
    for (int64_t start = 0; start < work->k; start += work->depth) {
        weft_view a_source = cut(a, 1, start, work->depth), a_slice;
        weft_view b_source = cut(b, 0, start, work->depth), b_slice;
        WEFT_RT_TRY(fetch(work, A_PANELS, &a_source, &a_slice));
        WEFT_RT_TRY(fetch(work, B_PANELS, &b_source, &b_slice));
        WEFT_RT_TRY(multiply_in_halves(work, &sum, &a_slice, &b_slice, start > 0));
    }
    return deliver(work, c, &sum);
}

static weft_rt_status stream_both(plan *work, const weft_view *c, const weft_view *a,
                                  const weft_view *b)
{
    for (int64_t row = 0; row < work->m; row += work->head) {
        weft_view c_rows = cut(c, 0, row, work->head), a_rows = cut(a, 0, row, work->head);
        WEFT_RT_TRY(sum_slices(work, &c_rows, &a_rows, b));
    }
    return WEFT_RT_OK;
}

/* ---- The whole product ---- */

static weft_rt_status choose_streams(plan *work, weft_stream *stream)
{
    weft_stream **streams[] = {&work->upload, &work->arrange, &work->download, &work->compute[0],
                               &work->compute[1]};
    for (int i = 0; i < (int)WEFT_COUNT_OF(streams); i++) {
        *streams[i] = stream;
        if (!is_resident(work))
            WEFT_RT_TRY(weft_stream_for(work->gpu, WEFT_STREAM_UPLOAD + i, streams[i]));
    }
    return WEFT_RT_OK;
}

/* Make the product part of STREAM, for whoever waits for that. */
static weft_rt_status join_streams(const plan *work, weft_stream *stream)
{
    weft_operation operation = {.stream = stream};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    weft_stream *const last[] = {work->compute[0], work->compute[1], work->download};
    weft_rt_status status = WEFT_RT_OK;
    for (size_t i = 0; i < WEFT_COUNT_OF(last) && status == WEFT_RT_OK; i++)
        status = weft_stream_await(stream, weft_stream_end(last[i]));
    if (stream->unstaged < work->download->unstaged)
        stream->unstaged = work->download->unstaged;
    return weft_operation_end(&operation, status);
}

static weft_rt_status run(plan *work, weft_stream *stream, const weft_view *c, const weft_view *a,
                          const weft_view *b)
{
    WEFT_RT_TRY(make_plan(work));
    /* Short of room to widen in good-sized pieces, the library's own routine is faster. */
    if (is_resident(work) && work->work_type != work->type &&
        (work->depth > 0 || weft_min64(work->panel, work->columns) < 1024))
        return weft_matmul_at_once(stream, c, a, b, 0, work->precision);
    WEFT_RT_TRY(choose_streams(work, stream));
    for (int64_t left = 0; left < work->n; left += work->columns) {
        weft_view c_block = cut(c, 1, left, work->columns),
                  b_block = cut(b, 1, left, work->columns);
        WEFT_RT_TRY((work->depth > 0 ? stream_both : stream_past_b)(work, &c_block, a, &b_block));
    }
    return is_resident(work) ? WEFT_RT_OK : join_streams(work, stream);
}

weft_rt_status weft_matmul_tiled(weft_stream *stream, const weft_view *c, const weft_view *a,
                                 const weft_view *b, weft_precision precision)
{
    weft_device *gpu = stream->device;
    plan work = {.gpu = gpu,
                 .type = c->type,
                 .precision = precision,
                 .m = c->shape[0],
                 .n = c->shape[1],
                 .k = a->shape[1],
                 .a_here = a->buffer->device == gpu,
                 .b_here = b->buffer->device == gpu,
                 .c_here = c->buffer->device == gpu};
    bool widens = weft_matmul_widens(gpu, work.m, work.n, work.k, c->type, precision);
    work.work_type = widens ? WEFT_F64 : c->type;
    work.copies_a = widens || !work.a_here || !weft_view_as_matrix(a, &(weft_matrix){0});
    work.copies_b = widens || !work.b_here || !weft_view_as_matrix(b, &(weft_matrix){0});
    weft_rt_status status = run(&work, stream, c, a, b);
    for (int i = 0; i < RING_COUNT; i++)
        weft_buffer_release(work.rings[i].buffer);
    return status;
}
