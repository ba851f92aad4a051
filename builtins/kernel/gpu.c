/* gpu.c: the layout and launch geometry of a call on a GPU, for (weft kernel gpu-loops). */
#include "builtins/kernel/kernel.h"

#include <stdlib.h>

enum {
    BLOCK_BITS = 8,
    BLOCK_THREADS = 1 << BLOCK_BITS,
    SMALL_BLOCK_THREADS = 64,
    WARP_BITS = 5,
    TILE_ROWS = 32,
    TILE_COLUMNS = 8,
    RESIDENT_THREADS = 2048, /* on one multiprocessor */
    PACKET_BYTES = 16,
    LEAST_ELEMENTS_FOR_A_LANE = 16,
    /* Up to here a second launch costs more than narrow reads and longer runs do. */
    MOST_UNSPLIT_ELEMENTS = 1 << 21,
    MOST_UNSPLIT_RUN = 48,
    SECTOR_BITS = 3,
    LONGEST_SHORT_REDUCTION = 8,
    SHORT_OUTPUTS_FOR_A_THREAD = 4,
    MOST_SPLITS = 4096,
    SCAN_ITEMS = 8,
    SCAN_TILE = SCAN_ITEMS * BLOCK_THREADS,
    CHAINED_TILE_BYTES = 128 * BLOCK_THREADS,
};

/* Up to here, an index plus a block's worth of steps still fits 32 bits. */
#define MOST_NARROW ((int64_t)1 << 30)

typedef struct geometry {
    int64_t count;    /* elements of a map, outputs of a reduction */
    int64_t length;   /* what this stage reduces for each output; a tiled map's rows */
    int64_t chunk;    /* how much of that one block takes; a tiled map's columns */
    int64_t total;    /* elements for each output */
    int64_t partials; /* the distance between two accumulators' partial results */
    int64_t lane_bits;
    int64_t across; /* neighbouring threads have neighbouring outputs */
    int64_t stage;
    /* For each axis its extent, reciprocal and shift, and the stride of each operand. */
    int64_t axes[WEFT_MOST_AXES * (3 + WEFT_MOST_STRIDED)];
} geometry;

static int bits_for(int64_t count)
{
    return count <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)count - 1);
}

/* Return the size of the part in use. */
static size_t describe_axes(geometry *out, const weft_space *space, bool wide)
{
    int64_t *word = out->axes;
    for (int axis = 0; axis < space->rank; axis++) {
        int64_t extent = space->shape[axis] ?: 1;
        int shift = bits_for(extent);
        *word++ = extent;
        *word++ = wide ? 0 : ((((int64_t)1 << shift) - extent) << 32) / extent + 1;
        *word++ = shift;
        *word = 0;
        for (int k = 0; k < space->operands; k++)
            word[k] = weft_space_strides(space, axis)[k];
        word += space->operands ?: 1;
    }
    return (size_t)((char *)word - (char *)out);
}

static bool is_wide(const weft_space *space)
{
    bool wide = space->kept_count > MOST_NARROW || space->reduced_count > MOST_NARROW;
    for (int k = 0; k < space->operands; k++) {
        int64_t span = 0;
        for (int axis = 0; axis < space->rank; axis++)
            span += llabs(weft_space_strides(space, axis)[k]) * (space->shape[axis] - 1);
        wide |= span > MOST_NARROW;
    }
    return wide;
}

static const weft_view *operand(const weft_kernel_call *call, int k)
{
    return k < call->input_count ? call->inputs[k] : call->outputs[k - call->input_count];
}

static bool has_addresses(const weft_kernel_call *call)
{
    return weft_device_describe(call->device)->traits.has_addresses;
}

/* A device that hides its addresses aligns each buffer. */
static bool starts_at_multiple(const weft_kernel_call *call, const weft_view *view, size_t bytes)
{
    uintptr_t buffer = has_addresses(call) ? (uintptr_t)weft_buffer_data(view->buffer) : 0;
    return ((buffer + (uintptr_t)view->offset * weft_dtype_size(view->type)) & (bytes - 1)) == 0;
}

/* How many elements of the widest operand make a packet. */
static size_t packet_width(const weft_kernel_call *call, const weft_space *space)
{
    size_t bytes = 1;
    for (int k = 0; k < space->operands; k++)
        if (weft_dtype_size(operand(call, k)->type) > bytes)
            bytes = weft_dtype_size(operand(call, k)->type);
    return PACKET_BYTES / bytes;
}

static bool is_packed(const weft_kernel_call *call, const weft_space *space)
{
    bool packed = !call->indexed && weft_space_is_dense_row(space) && call->plan->width > 1;
    size_t width = packet_width(call, space);
    for (int k = 0; packed && k < space->operands; k++)
        packed = starts_at_multiple(call, operand(call, k),
                                    width * weft_dtype_size(operand(call, k)->type));
    return packed;
}

static bool is_aligned(const weft_kernel_call *call)
{
    bool aligned = has_addresses(call);
    for (int k = 0; aligned && k < call->captured_count; k++)
        aligned = starts_at_multiple(call, call->captured[k], PACKET_BYTES);
    for (int k = 0; aligned && k < call->input_count + call->plan->output_count; k++)
        aligned =
            starts_at_multiple(call, operand(call, k), weft_dtype_size(operand(call, k)->type));
    return aligned;
}

static uint32_t block_count(weft_vm *vm, int64_t blocks)
{
    if (blocks > INT32_MAX)
        WEFT_RAISE_HINT(vm, "split the work into several calls",
                        "too many elements for one launch");
    return (uint32_t)blocks;
}

static void launch_map(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel,
                       weft_space *space, const weft_kernel_layout *layout)
{
    const weft_device_info *device = weft_device_describe(call->device);
    const weft_plan *plan = call->plan;
    int64_t width =
        layout->form == WEFT_FORM_PACKED ? (int64_t)packet_width(call, space) : plan->width;
    geometry sizes;
    memset(&sizes, 0, offsetof(geometry, axes));
    sizes.count = space->kept_count;
    /* Few long-running threads are spread over more multiprocessors. OpenCL may compile anew for
     * each block size. */
    bool spread = !device->traits.block_size_is_compiled && plan->loops &&
                  layout->form != WEFT_FORM_TILED &&
                  sizes.count < (int64_t)device->compute_units * RESIDENT_THREADS;
    uint32_t threads = spread ? SMALL_BLOCK_THREADS : BLOCK_THREADS;
    int64_t blocks = weft_piece_count(sizes.count, threads * width);
    if (layout->form == WEFT_FORM_TILED) {
        int64_t *tiles = space->shape + space->rank - 2;
        sizes.length = tiles[0];
        sizes.chunk = tiles[1];
        tiles[0] = weft_piece_count(sizes.length, TILE_ROWS);
        tiles[1] = weft_piece_count(sizes.chunk, TILE_COLUMNS * width);
        blocks = sizes.count / (sizes.length * sizes.chunk) * tiles[0] * tiles[1];
    }
    weft_launch launch = {.grid = {block_count(vm, blocks), 1, 1}, .block = {threads, 1, 1}};
    size_t bytes = layout->form == WEFT_FORM_PACKED ? sizeof sizes.count
                                                    : describe_axes(&sizes, space, layout->wide);
    weft_kernel_start(vm, call, kernel, &launch, &sizes, bytes, WEFT_FALSE, WEFT_READ);
}

static size_t describe_reduction(geometry *sizes, const weft_kernel_layout *layout)
{
    memset(sizes, 0, offsetof(geometry, axes));
    sizes->count = layout->space->kept_count;
    sizes->total = sizes->length = layout->space->reduced_count;
    return describe_axes(sizes, layout->space, layout->wide);
}

static void launch_short_reduction(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel,
                                   const weft_kernel_layout *layout)
{
    geometry sizes;
    size_t bytes = describe_reduction(&sizes, layout);
    int64_t blocks =
        weft_piece_count(sizes.count, (int64_t)BLOCK_THREADS * SHORT_OUTPUTS_FOR_A_THREAD);
    weft_launch launch = {.grid = {block_count(vm, blocks), 1, 1}, .block = {BLOCK_THREADS, 1, 1}};
    weft_kernel_start(vm, call, kernel, &launch, &sizes, bytes, WEFT_FALSE, WEFT_READ);
}

/* A row gets lanes enough to read whole sectors, and up to a warp while each has several batches.
 */
static int64_t least_bits_along(int64_t length)
{
    return weft_larger(weft_smaller(bits_for(length / 8), SECTOR_BITS),
                       weft_smaller(bits_for(length / 32), WARP_BITS));
}

/* Choose how many lanes share an output and how many blocks do, and return the latter. The aims
 * are whole warps on neighbouring addresses, and enough threads to fill the device. */
static int64_t share_out(geometry *sizes, const weft_kernel_call *call)
{
    int64_t wanted = (int64_t)weft_device_describe(call->device)->compute_units * RESIDENT_THREADS;
    int64_t batch = call->plan->width == 1 && sizes->stage == 0
                        ? 1
                        : weft_larger(LEAST_ELEMENTS_FOR_A_LANE, call->plan->width);
    int64_t sharers = weft_smaller(weft_piece_count(wanted, sizes->count),
                                   weft_piece_count(sizes->length, batch));
    int bits = bits_for(sharers);
    int most_bits =
        BLOCK_BITS - (sizes->across ? (int)weft_smaller(bits_for(sizes->count), SECTOR_BITS) : 0);
    bool unsplit = batch > 1 && sizes->length <= MOST_UNSPLIT_RUN << most_bits &&
                   sizes->count * sizes->length <= MOST_UNSPLIT_ELEMENTS;
    if (sizes->across && unsplit)
        bits = (int)weft_smaller(bits, most_bits);
    else if (sizes->across)
        bits = (int)weft_smaller(bits,
                                 BLOCK_BITS - weft_smaller(bits_for(sizes->count), WARP_BITS + 1));
    else
        bits = (int)weft_larger(bits, least_bits_along(sizes->length));
    if (sizes->count == 1)
        bits = bits_for(sizes->length);
    sizes->lane_bits = weft_smaller(bits, BLOCK_BITS);
    int64_t lanes = (int64_t)1 << sizes->lane_bits;
    int64_t splits = sizes->stage > 0 || unsplit ? 1 : weft_smaller(sharers / lanes, MOST_SPLITS) ?: 1;
    int64_t unit = lanes * call->plan->width;
    sizes->chunk = weft_piece_count(weft_piece_count(sizes->length, splits), unit) * unit;
    return weft_piece_count(sizes->length, sizes->chunk);
}

static void launch_reduction(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel,
                             const weft_kernel_layout *layout)
{
    geometry sizes;
    size_t bytes = describe_reduction(&sizes, layout);
    sizes.across = weft_space_is_dense_across(layout->space);
    weft_value partials = WEFT_FALSE;
    for (;; sizes.stage++) {
        int64_t splits = share_out(&sizes, call);
        if (splits > 1) {
            sizes.partials = splits * sizes.count;
            partials = weft_kernel_partials(vm, call, sizes.partials);
        }
        int64_t blocks = weft_piece_count(sizes.count, BLOCK_THREADS >> sizes.lane_bits);
        weft_launch launch = {.grid = {block_count(vm, blocks), (uint32_t)splits, 1},
                              .block = {BLOCK_THREADS, 1, 1}};
        weft_kernel_start(vm, call, kernel, &launch, &sizes, bytes, partials,
                          splits > 1 ? WEFT_WRITE : WEFT_READ);
        if (splits == 1)
            break;
        sizes.length = splits;
        sizes.across = sizes.count >= BLOCK_THREADS;
    }
    if (partials != WEFT_FALSE)
        weft_array_free(vm, partials);
}

/* A block scans several short rows, or one chunk of a long one. If that has more, the plan's
 * reduction first totals each. */
static weft_value launch_scan(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel,
                              weft_kernel_layout layout)
{
    geometry sizes;
    size_t bytes = describe_reduction(&sizes, &layout);
    sizes.lane_bits =
        weft_smaller(bits_for(weft_piece_count(sizes.length, SCAN_ITEMS)), BLOCK_BITS);
    int64_t blocks = weft_piece_count(sizes.count, BLOCK_THREADS >> sizes.lane_bits);
    int64_t splits = weft_piece_count(SCAN_TILE, sizes.count);
    int64_t tiles =
        weft_larger(2, weft_piece_count(weft_piece_count(sizes.length, splits), SCAN_TILE));
    sizes.chunk = tiles * SCAN_TILE;
    splits = weft_piece_count(sizes.length, sizes.chunk);
    weft_launch launch = {.grid = {block_count(vm, blocks), (uint32_t)splits, 1},
                          .block = {BLOCK_THREADS, 1, 1}};
    weft_value partials = WEFT_FALSE;
    if (splits > 1) {
        weft_value miss = WEFT_FALSE;
        layout.form = WEFT_FORM_STRIDED;
        weft_kernel *reduction = weft_kernel_for(vm, call, &layout, &miss);
        if (!reduction)
            return miss;
        sizes.partials = splits * sizes.count;
        partials = weft_kernel_partials(vm, call, sizes.partials);
        weft_kernel_start(vm, call, reduction, &launch, &sizes, bytes, partials, WEFT_WRITE);
    }
    weft_kernel_start(vm, call, kernel, &launch, &sizes, bytes, partials, WEFT_READ);
    if (partials != WEFT_FALSE)
        weft_array_free(vm, partials);
    return WEFT_FALSE;
}

/* Each tile has a block, and the tree of their totals has fewer than two nodes for each. */
static void launch_chained_scan(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel,
                                const weft_kernel_layout *layout)
{
    geometry sizes;
    size_t bytes = describe_reduction(&sizes, layout);
    int64_t slot = weft_larger((int64_t)weft_dtype_size(call->inputs[0]->type),
                               (int64_t)weft_dtype_size(call->outputs[0]->type));
    sizes.partials = weft_piece_count(sizes.length, CHAINED_TILE_BYTES / weft_larger(4, slot));
    uint32_t blocks = block_count(vm, sizes.partials * layout->space->kept_count);
    weft_launch launch = {.grid = {blocks, 1, 1}, .block = {BLOCK_THREADS, 1, 1}};
    weft_value nodes = weft_kernel_partials(vm, call, (int64_t)blocks * 4);
    WEFT_RUN(vm, weft_fill(call->stream, &weft_array_of(nodes)->view, &(int64_t){0}));
    weft_kernel_start(vm, call, kernel, &launch, &sizes, bytes, nodes, WEFT_UPDATE);
    weft_array_free(vm, nodes);
}

/* OpenCL does not promise that a block which waits for another lets that one run. */
static weft_form scan_form(const weft_kernel_call *call, const weft_space *space)
{
    bool chained = weft_device_describe(call->device)->traits.blocks_may_wait &&
                   space->reduced_count > 2 * SCAN_TILE && call->plan->output_count == 1;
    return chained ? WEFT_FORM_CHAINED : WEFT_FORM_SCAN;
}

weft_value weft_launch_on_gpu(weft_vm *vm, const weft_kernel_call *call, bool dry)
{
    weft_space space;
    weft_space_init(&space, call);
    weft_kernel_layout layout = {&space, WEFT_FORM_STRIDED, is_wide(&space),
                                 call->positional ? WEFT_STEP_POSITION : WEFT_STEP_NONE,
                                 is_aligned(call)};
    if (call->scan)
        layout.form = scan_form(call, &space);
    else if (call->reduction && call->plan->width > 1 &&
             space.reduced_count <= LONGEST_SHORT_REDUCTION)
        layout.form = WEFT_FORM_SHORT;
    else if (!call->reduction && is_packed(call, &space))
        layout.form = WEFT_FORM_PACKED;
    else if (!call->reduction && weft_space_prepare_tiles(&space, call))
        layout.form = WEFT_FORM_TILED;
    if (dry) {
        weft_kernel_record(vm, call, &layout);
        return WEFT_FALSE;
    }
    weft_value miss = WEFT_FALSE;
    weft_kernel *kernel = weft_kernel_for(vm, call, &layout, &miss);
    if (kernel && layout.form == WEFT_FORM_SCAN)
        return launch_scan(vm, call, kernel, layout);
    if (kernel && layout.form == WEFT_FORM_CHAINED)
        launch_chained_scan(vm, call, kernel, &layout);
    else if (kernel && layout.form == WEFT_FORM_SHORT)
        launch_short_reduction(vm, call, kernel, &layout);
    else if (kernel && call->reduction)
        launch_reduction(vm, call, kernel, &layout);
    else if (kernel)
        launch_map(vm, call, kernel, &space, &layout);
    return miss;
}
