/* call.c: a map or a reduction, from its Scheme arguments to its launch and its results. */
#include "builtins/kernel/kernel.h"
#include "src/code.h"
#include "src/number.h"

/* Arrays made for one call: uploads, and room for an output that cannot be written in place. */
typedef struct temporaries {
    int count;
    weft_value copies[WEFT_MOST_OPERANDS + WEFT_MOST_CAPTURED_ARRAYS + 1];
    weft_value
        originals[WEFT_MOST_OPERANDS + WEFT_MOST_CAPTURED_ARRAYS + 1]; /* #f unless written */
} temporaries;

/* The arguments that both primitives have. */
typedef struct call_options {
    weft_value operands;
    weft_value shape;
    weft_value type;
    weft_value device;
    weft_value output;
    bool commutative;
    bool numbers; /* the results are read at once */
} call_options;

static void add_operands(weft_vm *vm, weft_kernel_call *call, weft_value operands)
{
    for (int count = 0; weft_is_pair(operands); operands = weft_cdr(operands), count++) {
        weft_value operand = weft_car(operands);
        if (count == WEFT_MOST_OPERANDS)
            WEFT_RAISE(vm, weft_format(vm, "a kernel has at most %d operands", WEFT_MOST_OPERANDS));
        call->roots[call->root_count++] = operand;
        if (weft_is_array(operand))
            call->inputs[call->input_count++] = weft_array_view(vm, operand);
        else if (!weft_is_number(operand) && !weft_is_boolean(operand))
            WEFT_RAISE_HINT(vm, "list->array and vector->array make arrays",
                            "an operand must be an array or a number", operand);
    }
}

static _Noreturn void raise_shapes(weft_vm *vm, const weft_kernel_call *call,
                                   const weft_view *output)
{
    weft_value shapes[WEFT_MOST_OPERANDS + 1];
    size_t count = 0;
    if (output)
        shapes[count++] = weft_shape_value(vm, output->rank, output->shape);
    for (int i = 0; i < call->input_count; i++)
        shapes[count++] = weft_shape_value(vm, call->inputs[i]->rank, call->inputs[i]->shape);
    weft_raise_with(vm, NULL, "counting from the last axis, extents must be equal or 1",
                    output ? "the shapes do not broadcast to the first"
                           : "the shapes do not broadcast",
                    count, shapes);
}

static void find_shape(weft_vm *vm, weft_kernel_call *call, const call_options *options)
{
    const weft_view *output =
        options->output == WEFT_FALSE ? NULL : weft_arg_output(vm, &options->output, 0);
    call->indexed = options->shape != WEFT_FALSE;
    call->rank = call->indexed && !output ? weft_to_shape(vm, options->shape, call->shape) : 0;
    if (output)
        weft_broadcast_shape(&call->rank, call->shape, output);
    for (int i = 0; i < call->input_count; i++) {
        weft_view ignored;
        if (output ? !weft_broadcast_view(call->inputs[i], call->rank, call->shape, &ignored)
                   : !weft_broadcast_shape(&call->rank, call->shape, call->inputs[i]))
            raise_shapes(vm, call, output);
    }
    int64_t count = 1;
    for (int axis = 0; axis < call->rank; axis++)
        if (__builtin_mul_overflow(count, call->shape[axis] ?: 1, &count) ||
            !weft_fits_fixnum(count))
            WEFT_RAISE(vm, "too many elements", weft_shape_value(vm, call->rank, call->shape));
}

static uint64_t identity_of(weft_value root)
{
    if (weft_is_array(root))
        return weft_array_of(root)->view.type + 1;
    if (!weft_is_procedure(root))
        return 0;
    return weft_as_primitive(root) ? root : (uintptr_t)weft_closure_of(root)->code;
}

static int64_t key_of(const weft_kernel_call *call, int64_t signature)
{
    uint64_t key = (uint64_t)signature;
    for (int i = 0; i < call->root_count; i++)
        key = (key ^ identity_of(call->roots[i])) * 0x9e3779b97f4a7c15u;
    return (int64_t)(key >> 3);
}

static int64_t signature_of(weft_vm *vm, const weft_kernel_call *call, const call_options *options)
{
    int64_t type = 0;
    if (options->output != WEFT_FALSE)
        type = 1 + weft_array_of(options->output)->view.type;
    else if (options->type == WEFT_NIL)
        type = 1 + WEFT_DTYPE_COUNT;
    else if (options->type != WEFT_FALSE)
        type = 1 + weft_to_dtype(vm, options->type, WEFT_F64);
    return call->root_count | type << 8 | (call->indexed ? call->rank + 1 : 0) << 12 |
           call->reduction << 16 | call->positional << 17 | options->commutative << 18 |
           (options->output != WEFT_FALSE) << 19;
}

static weft_device *choose_device(weft_vm *vm, const weft_kernel_call *call,
                                  const call_options *options)
{
    if (options->device != WEFT_FALSE)
        return weft_to_device(vm, options->device);
    weft_value arrays[WEFT_MOST_ROOTS + WEFT_MOST_CAPTURED_ARRAYS + 1];
    int count = 0;
    if (options->output != WEFT_FALSE)
        arrays[count++] = options->output;
    for (int i = 0; i < call->root_count; i++)
        if (weft_is_array(call->roots[i]))
            arrays[count++] = call->roots[i];
    for (int i = 0; i < call->plan->guards.source_count; i++)
        if (weft_is_array(call->sources[i]))
            arrays[count++] = call->sources[i];
    return count > 0 ? weft_common_device(vm, count, arrays) : weft_current_device(vm);
}

static const weft_view *add_temporary(temporaries *made, weft_value copy, weft_value original)
{
    made->copies[made->count] = copy;
    made->originals[made->count++] = original;
    return &weft_array_of(copy)->view;
}

static const weft_view *on_device(weft_vm *vm, const weft_kernel_call *call, temporaries *made,
                                  weft_value array, bool written)
{
    const weft_view *view = written ? weft_arg_output(vm, &array, 0) : weft_array_view(vm, array);
    if (WEFT_LIKELY(weft_view_device(view) == call->device))
        return view;
    return add_temporary(made, weft_array_copy(vm, array, call->device),
                         written ? array : WEFT_FALSE);
}

static void add_real(weft_kernel_call *call, double number)
{
    float narrow = (float)number;
    int64_t *word = &call->words[call->word_count++];
    memcpy(word, &number, sizeof number);
    if (!weft_device_describe(call->device)->has_f64)
        memcpy(word, &narrow, sizeof narrow);
}

/* Whether the kernel writes memory of BUFFER that it also reaches through another captured view. */
static bool is_written_through_alias(const weft_kernel_call *call, const weft_buffer *buffer)
{
    const weft_guards *guards = &call->plan->guards;
    for (int i = 0; i < guards->source_count; i++) {
        if (guards->source_kinds[i] != WEFT_SOURCE_WRITTEN_ARRAY)
            continue;
        const weft_view *written = &weft_array_of(call->sources[i])->view;
        for (int k = 0; written->buffer == buffer && k < guards->source_count; k++)
            if (guards->source_kinds[k] >= WEFT_SOURCE_ARRAY &&
                call->sources[k] != call->sources[i] &&
                weft_view_overlaps(written, &weft_array_of(call->sources[k])->view))
                return true;
    }
    return false;
}

/* ARRAY's place in a copy of its whole buffer, which is made once for the call. */
static const weft_view *within_uploaded_buffer(weft_vm *vm, const weft_kernel_call *call,
                                               temporaries *made, weft_value array)
{
    weft_view view = *weft_array_view(vm, array);
    int found = 0;
    while (found < made->count &&
           (made->originals[found] == WEFT_FALSE ||
            weft_array_of(made->originals[found])->view.buffer != view.buffer))
        found++;
    if (found == made->count) {
        weft_view bytes = {.buffer = view.buffer, .type = WEFT_U8, .rank = 1, .strides = {1}};
        bytes.shape[0] = (int64_t)weft_buffer_size(view.buffer);
        on_device(vm, call, made, weft_array_share(vm, array, &bytes), true);
    }
    view.buffer = weft_array_of(made->copies[found])->view.buffer;
    return &weft_array_of(weft_array_share(vm, made->copies[found], &view))->view;
}

/* Memory that is reached by two paths is uploaded once, so that each sees the other's writes. */
static const weft_view *captured_view(weft_vm *vm, const weft_kernel_call *call, temporaries *made,
                                      int source)
{
    const weft_guards *guards = &call->plan->guards;
    weft_value array = call->sources[source];
    bool written = false;
    for (int i = 0, captured = 0; i < guards->source_count; i++) {
        if (call->sources[i] == array) {
            if (i < source)
                return call->captured[captured];
            written |= guards->source_kinds[i] == WEFT_SOURCE_WRITTEN_ARRAY;
        }
        captured += guards->source_kinds[i] >= WEFT_SOURCE_ARRAY;
    }
    const weft_view *view = written ? weft_arg_output(vm, &array, 0) : weft_array_view(vm, array);
    if (weft_view_device(view) != call->device && is_written_through_alias(call, view->buffer))
        return within_uploaded_buffer(vm, call, made, array);
    return on_device(vm, call, made, array, written);
}

static void add_captured(weft_kernel_call *call, const weft_view *view, bool written)
{
    for (int i = 0; i < call->captured_count; i++)
        if (written || call->written >> i & 1)
            call->aliased |= weft_view_overlaps(view, call->captured[i]);
    call->written |= (uint32_t)written << call->captured_count;
    call->captured[call->captured_count++] = view;
    for (int axis = 0; axis < view->rank; axis++) {
        call->words[call->word_count + axis] = view->shape[axis];
        call->words[call->word_count + view->rank + axis] = view->strides[axis];
    }
    call->word_count += 2 * view->rank;
}

static void bind_arguments(weft_vm *vm, weft_kernel_call *call, temporaries *made)
{
    for (int i = call->reduction ? 4 : 1, input = 0; i < call->root_count; i++)
        if (weft_is_array(call->roots[i]))
            call->inputs[input++] = on_device(vm, call, made, call->roots[i], false);
    const weft_guards *guards = &call->plan->guards;
    call->words[0] = 0;
    for (int i = 0; i < guards->source_count; i++) {
        weft_source_kind kind = guards->source_kinds[i];
        if (kind >= WEFT_SOURCE_ARRAY) {
            add_captured(call, captured_view(vm, call, made, i), kind == WEFT_SOURCE_WRITTEN_ARRAY);
        } else if (kind == WEFT_SOURCE_INTEGER) {
            weft_integer_to_int64(call->sources[i], &call->words[call->word_count++]);
        } else {
            double real = 0;
            double imaginary = 0;
            weft_number_to_doubles(vm, call->sources[i], &real, &imaginary);
            add_real(call, real);
            if (kind == WEFT_SOURCE_COMPLEX)
                add_real(call, imaginary);
        }
    }
}

static bool same_elements(const weft_view *a, const weft_view *b)
{
    bool same = a->buffer == b->buffer && a->offset == b->offset && a->type == b->type &&
                weft_same_shape(a, b);
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->strides[axis] == b->strides[axis];
    return same;
}

static bool can_write_in_place(const weft_kernel_call *call, const weft_view *output)
{
    bool safe = weft_view_device(output) == call->device;
    for (int i = 0; safe && i < call->input_count; i++)
        safe =
            same_elements(output, call->inputs[i]) || !weft_view_overlaps(output, call->inputs[i]);
    for (int i = 0; safe && i < call->captured_count; i++)
        safe = !weft_view_overlaps(output, call->captured[i]);
    return safe;
}

static void finish_temporaries(weft_vm *vm, const temporaries *made, bool launched)
{
    for (int i = 0; i < made->count; i++) {
        if (launched && made->originals[i] != WEFT_FALSE)
            WEFT_RUN(vm, weft_copy(weft_chosen_stream(vm), &weft_array_of(made->originals[i])->view,
                                   &weft_array_of(made->copies[i])->view));
        weft_array_free(vm, made->copies[i]);
    }
}

static weft_value launch_call(weft_vm *vm, const weft_kernel_call *call)
{
    for (int axis = 0; axis < call->rank; axis++)
        if (call->shape[axis] == 0 && !(call->reduced >> axis & 1))
            return WEFT_FALSE;
    bool on_host = weft_is_host(call->device);
    weft_value recording = *weft_kernel_recording(vm);
    if (WEFT_UNLIKELY(recording != WEFT_FALSE)) {
        bool for_cpu =
            weft_car(recording) == WEFT_NIL ? on_host : weft_car(recording) == WEFT_FALSE;
        (for_cpu && !call->scan ? weft_launch_on_cpu : weft_launch_on_gpu)(vm, call, true);
    }
    return (on_host ? weft_launch_on_cpu : weft_launch_on_gpu)(vm, call, false);
}

/* A CUDA kernel writes a number straight to the host, which saves a copy. */
static weft_value new_result(weft_vm *vm, const weft_kernel_call *call, const call_options *options,
                             weft_dtype type, int rank, const int64_t *shape)
{
    if (!options->numbers || !weft_device_describe(call->device)->traits.reaches_host)
        return weft_array_new_on(vm, call->device, call->stream, type, rank, shape);
    weft_value handle = weft_array_handle(vm);
    weft_view view = {.type = type};
    WEFT_RUN(vm, weft_buffer_new_pinned(call->device, weft_dtype_size(type), &view.buffer));
    weft_array_attach(vm, handle, &view);
    if (weft_buffer_is_pinned(view.buffer))
        return handle;
    weft_array_free(vm, handle);
    return weft_array_new_on(vm, call->device, call->stream, type, rank, shape);
}

/* Fill RESULTS with arrays of the given shape and return #f, or return a miss. */
static weft_value run(weft_vm *vm, weft_kernel_call *call, const call_options *options, int rank,
                      const int64_t *shape, weft_value *results)
{
    int64_t signature = signature_of(vm, call, options);
    int64_t key = key_of(call, signature);
    const weft_plan *plan = call->plan = weft_plan_find(vm, key, signature, call);
    if (plan)
        call->device = choose_device(vm, call, options);
    if (WEFT_UNLIKELY(!plan || plan->refused))
        return weft_plan_miss(vm, call, key, signature);

    temporaries made;
    made.count = 0;
    call->stream = weft_current_stream(vm, call->device);
    /* Being watched slows a GPU's loops, so counted ones are spared unless there is a deadline. */
    call->watched = (plan->endless || (plan->polls && vm->has_deadline)) &&
                    !weft_is_host(call->device) &&
                    weft_device_describe(call->device)->traits.reaches_host;
    bind_arguments(vm, call, &made);
    weft_value output = options->output;
    for (int i = 0; i < plan->output_count; i++) {
        bool given = i == 0 && output != WEFT_FALSE;
        results[i] = given && can_write_in_place(call, &weft_array_of(output)->view)
                         ? output
                         : new_result(vm, call, options, plan->outputs[i], rank, shape);
        call->outputs[i] = &weft_array_of(results[i])->view;
        if (given && results[i] != output)
            add_temporary(&made, results[i], output);
    }
    weft_value miss = launch_call(vm, call);
    finish_temporaries(vm, &made, miss == WEFT_FALSE);
    for (int i = 0; miss != WEFT_FALSE && output == WEFT_FALSE && i < plan->output_count; i++)
        weft_array_free(vm, results[i]);
    return miss;
}

static void start_call(weft_vm *vm, weft_kernel_call *call, const call_options *options)
{
    call->reduced = 0;
    call->work = 0;
    call->scan = false;
    call->input_count = call->captured_count = call->word_count = 0;
    call->aliased = false;
    call->written = 0;
    if (!weft_is_procedure(call->roots[0]))
        WEFT_RAISE(vm, "not a procedure", call->roots[0]);
    if (options->output != WEFT_FALSE && !weft_is_array(options->output))
        WEFT_RAISE(vm, "the output must be an array", options->output);
    add_operands(vm, call, options->operands);
    find_shape(vm, call, options);
}

static weft_value several(weft_vm *vm, int count, const weft_value *results)
{
    if (count == 1)
        return weft_is_array(results[0]) ? weft_array_result(vm, results[0]) : results[0];
    return weft_list_to_vector(vm, weft_list_of(vm, (size_t)count, results));
}

WEFT_PRIMITIVE(kernel_map, "%kernel-map", "procedure operands shape type device output work", 7, 7,
               "Run a map. Return its result, a vector of several, or a list for the compiler.\n"
               "With a SHAPE, PROCEDURE takes indices. A TYPE of () asks for no result.")
{
    call_options options = {argv[1], argv[2], argv[3], argv[4], argv[5], false, false};
    weft_kernel_call call;
    call.reduction = call.positional = false;
    call.roots[0] = argv[0];
    call.root_count = 1;
    start_call(vm, &call, &options);
    if (argv[6] != WEFT_FALSE && (!weft_is_fixnum(argv[6]) || weft_fixnum_value(argv[6]) < 1))
        WEFT_RAISE(vm, "the work must be a positive integer", argv[6]);
    call.work = argv[6] == WEFT_FALSE ? 0 : weft_fixnum_value(argv[6]);
    weft_value results[WEFT_MOST_OUTPUTS] = {0};
    weft_value miss = run(vm, &call, &options, call.rank, call.shape, results);
    if (miss != WEFT_FALSE)
        return miss;
    if (options.output != WEFT_FALSE)
        return options.output;
    return options.type == WEFT_NIL ? WEFT_VOID : several(vm, call.plan->output_count, results);
}

static unsigned reduced_axes(weft_vm *vm, weft_value axes, int rank)
{
    if (axes == WEFT_FALSE)
        return (1u << rank) - 1;
    if (weft_list_length(axes) < 0)
        return 1u << weft_to_axis(vm, axes, rank);
    unsigned mask = 0;
    for (weft_value rest = axes; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        unsigned bit = 1u << weft_to_axis(vm, weft_car(rest), rank);
        if (mask & bit)
            WEFT_RAISE(vm, "an axis is given twice", axes);
        mask |= bit;
    }
    return mask;
}

WEFT_PRIMITIVE(kernel_reduce, "%kernel-reduce",
               "procedure operands shape type device operator identity finisher axis keep-axes? "
               "commutative? position?",
               12, 12,
               "Run a reduction, and return as %kernel-map does. IDENTITY may be `none',\n"
               "and KEEP-AXES? `scan'.")
{
    call_options options = {argv[1],
                            argv[2],
                            argv[3],
                            argv[4],
                            WEFT_FALSE,
                            argv[10] != WEFT_FALSE,
                            argv[8] == WEFT_FALSE && argv[9] == WEFT_FALSE};
    weft_kernel_call call;
    call.reduction = true;
    call.positional = argv[11] != WEFT_FALSE && options.shape == WEFT_FALSE;
    call.roots[0] = argv[0];
    memcpy(call.roots + 1, argv + 5, 3 * sizeof *argv);
    call.root_count = 4;
    start_call(vm, &call, &options);
    if (!weft_is_procedure(argv[5]))
        WEFT_RAISE(vm, "the operator must be a procedure", argv[5]);
    call.reduced = reduced_axes(vm, argv[8], call.rank);
    bool keeps_axes = argv[9] != WEFT_FALSE;
    call.scan = weft_has_type(argv[9], WEFT_SYMBOL) && argv[9] == weft_intern(vm, "scan");
    if (call.scan &&
        (call.rank == 0 || call.reduced != 1u << (call.rank - 1) ||
         call.shape[call.rank - 1] == 0 || call.input_count != 1 ||
         weft_is_host(weft_view_device(call.inputs[0])) || options.device != WEFT_FALSE))
        WEFT_RAISE(vm, "a scan runs along the last axis of one array on a GPU", argv[1]);
    int rank = 0;
    int64_t shape[WEFT_MAX_RANK];
    for (int axis = 0; axis < call.rank; axis++) {
        bool reduced = call.reduced >> axis & 1;
        if (reduced && call.shape[axis] == 0 && weft_has_type(argv[6], WEFT_SYMBOL))
            WEFT_RAISE(vm, "there are no elements", weft_shape_value(vm, call.rank, call.shape));
        if (!reduced || keeps_axes)
            shape[rank++] = reduced && !call.scan ? 1 : call.shape[axis];
    }
    weft_value results[WEFT_MOST_OUTPUTS] = {0};
    weft_value miss = run(vm, &call, &options, rank, shape, results);
    if (miss != WEFT_FALSE)
        return miss;
    for (int i = 0; options.numbers && i < call.plan->output_count; i++) {
        weft_value array = results[i];
        results[i] = weft_view_ref(vm, call.outputs[i], 0);
        weft_array_free(vm, array);
    }
    return several(vm, call.plan->output_count, results);
}
