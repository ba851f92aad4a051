/* matmul.c: NumPy's matmul, brought down to the runtime's products of matrices and batches. */
#include "builtins/array/array.h"

/* A product on the host with fewer multiplications is not worth looking for a GPU. */
#define LEAST_OFFLOADED_WORK 1e8

enum { LEFT, RIGHT, RESULT, OPERANDS };

typedef struct product {
    weft_dtype type;
    weft_precision precision;
    bool left_is_vector, right_is_vector;
    int batch_rank;
    int64_t batch[WEFT_MAX_RANK];
    int64_t m, k, n;
    int rank; /* of the result */
    int64_t shape[WEFT_MAX_RANK];
} product;

/* Insert an axis of extent 1 before AXIS. There is room: a vector operand takes an axis away. */
static void insert_axis(weft_view *view, int axis)
{
    for (int i = view->rank++; i > axis; i--) {
        view->shape[i] = view->shape[i - 1];
        view->strides[i] = view->strides[i - 1];
    }
    view->shape[axis] = view->strides[axis] = 1;
}

static bool take_batch(product *plan, const weft_view *operand)
{
    weft_view batch = *operand;
    batch.rank = operand->rank > 2 ? operand->rank - 2 : 0;
    return weft_broadcast_shape(&plan->batch_rank, plan->batch, &batch);
}

static weft_precision arg_precision(weft_vm *vm, int argc, const weft_value *argv, int first)
{
    static const char *const names[] = {[WEFT_PRECISION_DEFAULT] = "default",
                                        [WEFT_PRECISION_NATIVE] = "native",
                                        [WEFT_PRECISION_TF32] = "tf32"};
    weft_value value = WEFT_UNBOUND;
    weft_arg_options(vm, argc, argv, first, (const char *const[]){"precision", NULL}, &value);
    if (value == WEFT_UNBOUND)
        return WEFT_PRECISION_DEFAULT;
    for (size_t i = 0; i < WEFT_COUNT(names); i++)
        if (value == weft_intern(vm, names[i]))
            return (weft_precision)i;
    WEFT_RAISE_HINT(vm, "the precisions are default, native and tf32", "unknown precision", value);
}

/* The operands are at FIRST and after it, and the options follow. */
static product plan_product(weft_vm *vm, int argc, const weft_value *argv, int first)
{
    const weft_view *a = weft_arg_array(vm, argv, first), *b = weft_arg_array(vm, argv, first + 1);
    if (a->rank == 0 || b->rank == 0)
        WEFT_RAISE_HINT(vm, "array* scales by a number", "an operand has no axes", argv[first],
                        argv[first + 1]);
    product plan = {.type = weft_promote(a->type, b->type),
                    .precision = arg_precision(vm, argc, argv, first + 2),
                    .left_is_vector = a->rank == 1,
                    .right_is_vector = b->rank == 1,
                    .m = a->rank == 1 ? 1 : a->shape[a->rank - 2],
                    .k = a->shape[a->rank - 1],
                    .n = b->rank == 1 ? 1 : b->shape[b->rank - 1]};
    if (b->shape[b->rank == 1 ? 0 : b->rank - 2] != plan.k)
        WEFT_RAISE_HINT(vm, "the first must have as many columns as the second has rows",
                        "the shapes do not match", argv[first], argv[first + 1]);
    if (!take_batch(&plan, a) || !take_batch(&plan, b))
        WEFT_RAISE(vm, "the shapes of the batches do not broadcast", argv[first], argv[first + 1]);
    memcpy(plan.shape, plan.batch, sizeof plan.shape);
    plan.rank = plan.batch_rank;
    if (!plan.left_is_vector)
        plan.shape[plan.rank++] = plan.m;
    if (!plan.right_is_vector)
        plan.shape[plan.rank++] = plan.n;
    return plan;
}

/* Give all three the batch's axes and then two more. */
static void align(const product *plan, weft_view views[OPERANDS])
{
    if (plan->left_is_vector) {
        insert_axis(&views[LEFT], 0);
        insert_axis(&views[RESULT], plan->batch_rank);
    }
    if (plan->right_is_vector) {
        insert_axis(&views[RIGHT], 1);
        insert_axis(&views[RESULT], plan->batch_rank + 1);
    }
    for (int i = LEFT; i <= RIGHT && plan->batch_rank > 0; i++) {
        int64_t shape[WEFT_MAX_RANK];
        memcpy(shape, plan->batch, sizeof shape);
        memcpy(shape + plan->batch_rank, views[i].shape + views[i].rank - 2, 2 * sizeof *shape);
        weft_broadcast_view(&views[i], plan->batch_rank + 2, shape, &views[i]);
    }
}

static bool axes_join(const weft_view *view, int axis)
{
    return view->shape[axis] == 1 || view->shape[axis + 1] == 1 ||
           view->strides[axis] == view->strides[axis + 1] * view->shape[axis + 1];
}

static void join_axes(weft_view *view, int axis)
{
    if (view->shape[axis + 1] == 1)
        view->strides[axis + 1] = view->strides[axis];
    view->shape[axis + 1] *= view->shape[axis];
    weft_view_remove_axis(view, axis);
}

/* Fewer, larger products: join batch axes, and stack a batch that shares its right operand. */
static void simplify(weft_view views[OPERANDS])
{
    for (int axis = views[RESULT].rank - 4; axis >= 0; axis--)
        if (axes_join(&views[LEFT], axis) && axes_join(&views[RIGHT], axis) &&
            axes_join(&views[RESULT], axis))
            for (int i = 0; i < OPERANDS; i++)
                join_axes(&views[i], axis);
    int last = views[RESULT].rank - 3;
    if (last >= 0 && views[RIGHT].strides[last] == 0 && axes_join(&views[LEFT], last) &&
        axes_join(&views[RESULT], last)) {
        join_axes(&views[LEFT], last);
        join_axes(&views[RESULT], last);
        weft_view_remove_axis(&views[RIGHT], last);
    }
}

static void multiply_views(weft_vm *vm, weft_stream *stream, weft_view views[OPERANDS],
                           weft_precision precision)
{
    if (views[RESULT].rank > 3) {
        for (int64_t index = 0; index < views[RESULT].shape[0]; index++) {
            weft_view parts[OPERANDS];
            for (int i = 0; i < OPERANDS; i++) {
                parts[i] = views[i];
                parts[i].offset += index * parts[i].strides[0];
                weft_view_remove_axis(&parts[i], 0);
            }
            weft_vm_poll(vm);
            multiply_views(vm, stream, parts, precision);
        }
    } else {
        WEFT_RUN(vm, weft_matmul(stream, &views[RESULT], &views[LEFT], &views[RIGHT], precision));
    }
}

/* A large product of host arrays gets the current device's stream, to flow through it. */
static weft_stream *choose_stream(weft_vm *vm, const product *plan, weft_device *device)
{
    double work = (double)plan->m * (double)plan->k * (double)plan->n;
    for (int axis = 0; axis < plan->batch_rank; axis++)
        work *= (double)plan->batch[axis];
    if (weft_is_host(device) && work >= LEAST_OFFLOADED_WORK)
        device = weft_current_device(vm);
    return weft_current_stream(vm, device);
}

/* The three ARRAYS have one type. */
static void multiply(weft_vm *vm, const product *plan, weft_stream *stream,
                     const weft_value arrays[OPERANDS])
{
    weft_view views[OPERANDS];
    for (int i = 0; i < OPERANDS; i++)
        views[i] = *weft_array_view(vm, arrays[i]);
    if (weft_view_count(&views[RESULT]) == 0)
        return;
    if (plan->k == 0) {
        WEFT_RUN(vm,
                 weft_fill(weft_chosen_stream(vm), &views[RESULT], &(weft_element){.c128 = {0}}));
        return;
    }
    align(plan, views);
    simplify(views);
    multiply_views(vm, stream, views, plan->precision);
}

/* A new array on DEVICE that holds the product of the two OPERANDS. */
static weft_value new_product(weft_vm *vm, const product *plan, const weft_value *operands,
                              weft_device *device)
{
    weft_stream *stream = choose_stream(vm, plan, device);
    weft_value arrays[OPERANDS];
    for (int i = LEFT; i <= RIGHT; i++)
        arrays[i] = weft_array_widen(vm, operands[i], plan->type);
    arrays[RESULT] = weft_array_new_on(vm, device, stream, plan->type, plan->rank, plan->shape);
    multiply(vm, plan, stream, arrays);
    /* The collection that the next allocation would make is free while the GPU works. */
    if (weft_is_host(device) && !weft_is_host(weft_stream_device(stream)))
        weft_make_room(vm, device, weft_buffer_size(weft_array_view(vm, arrays[RESULT])->buffer));
    for (int i = LEFT; i <= RIGHT; i++)
        weft_array_discard(vm, arrays[i], operands[i]);
    return arrays[RESULT];
}

WEFT_PRIMITIVE(
    array_matmul, "array-matmul", "a b ['precision p]", 2, WEFT_MANY,
    "Return the matrix product of A and B, by NumPy's rules: a vector is a row on the left\n"
    "and a column on the right, and leading axes are batches that broadcast. The result\n"
    "is on the GPU that holds an operand, or else on the host. 'precision 'tf32 lets a\n"
    "GPU round f32 inputs to 10 bits, and 'native asks for exactly the BLAS routine.")
{
    product plan = plan_product(vm, argc, argv, 0);
    return weft_array_result(vm, new_product(vm, &plan, argv, weft_common_device(vm, 2, argv)));
}

WEFT_PRIMITIVE(
    array_matmul_into, "array-matmul!", "out a b ['precision p]", 3, WEFT_MANY,
    "Store the matrix product of A and B in OUT, which has its shape and type, and return\n"
    "OUT. It may be on any device, and may overlap an operand. See array-matmul.")
{
    const weft_view *out = weft_arg_output(vm, argv, 0);
    product plan = plan_product(vm, argc, argv, 1);
    if (out->type != plan.type || out->rank != plan.rank ||
        memcmp(out->shape, plan.shape, (size_t)plan.rank * sizeof *plan.shape) != 0)
        WEFT_RAISE(vm, "the output must have the product's type and shape", argv[0],
                   weft_dtype_value(vm, plan.type), weft_shape_value(vm, plan.rank, plan.shape));
    weft_device *device = weft_common_device(vm, 3, argv);
    const weft_view *a = weft_array_view(vm, argv[1]), *b = weft_array_view(vm, argv[2]);

    /* A batch of batches takes several calls, and an early one must not overwrite an operand. */
    if (a->type != b->type ||
        (plan.batch_rank > 1 && (weft_view_overlaps(out, a) || weft_view_overlaps(out, b)))) {
        weft_value result = new_product(vm, &plan, argv + 1, device);
        weft_stream *stream = weft_chosen_stream(vm);
        WEFT_RUN(vm, weft_copy(stream, out, &weft_array_of(result)->view));
        weft_array_free(vm, result);
    } else {
        multiply(vm, &plan, choose_stream(vm, &plan, device),
                 (weft_value[]){argv[1], argv[2], argv[0]});
    }
    return argv[0];
}
