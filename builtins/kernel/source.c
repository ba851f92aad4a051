/* source.c: compiling and launching a user's own CUDA C, OpenCL C or C text. */
#include "builtins/kernel/kernel.h"
#include "src/number.h"

enum { DEFAULT_BLOCK = 256, MOST_PARAMETERS = 64 };

typedef struct parameter {
    weft_dtype type;
    weft_access access; /* 0 for a number */
} parameter;

typedef struct source_kernel {
    weft_kernel *kernel;
    bool is_own; /* its text is from (weft kernel written) */
    int count;
    parameter parameters[MOST_PARAMETERS];
} source_kernel;

static const weft_foreign_class source_class = {.name = "source-kernel"};

static parameter parse_parameter(weft_vm *vm, weft_value form)
{
    static const char *const directions[] = {"in", "out", "in-out"};
    if (!weft_is_pair(form))
        return (parameter){weft_to_dtype(vm, form, WEFT_F64), 0};
    /* Nothing says that an `out' array is written whole. */
    if (weft_list_length(form) == 2)
        for (size_t i = 0; i < WEFT_COUNT(directions); i++)
            if (weft_car(form) == weft_intern(vm, directions[i]))
                return (parameter){weft_to_dtype(vm, weft_cadr(form), WEFT_F64),
                                   i == 0 ? WEFT_READ : WEFT_UPDATE};
    WEFT_RAISE_HINT(vm,
                    "write f32 for a number, and (in f32), (out f32) or (in-out f32) for an array",
                    "bad parameter", form);
}

static void check_declaration(weft_vm *vm, const source_kernel *source, weft_value forms)
{
    size_t sizes[WEFT_MAX_ARGUMENTS];
    int count = -1;
    weft_kernel_parameters(source->kernel, sizes, &count);
    if (count >= 0 && count != source->count)
        WEFT_RAISE(vm, weft_format(vm, "the text declares %d parameters, not these", count), forms);
    for (int i = 0; i < count; i++, forms = weft_cdr(forms)) {
        const parameter *declared = &source->parameters[i];
        size_t bytes = declared->access ? sizeof(void *) : weft_dtype_size(declared->type);
        if (sizes[i] != 0 && sizes[i] != bytes)
            WEFT_RAISE(vm,
                       weft_format(vm, "parameter %d has %zu bytes in the text, so it is not",
                                   i + 1, sizes[i]),
                       weft_car(forms));
    }
}

WEFT_PRIMITIVE(source_compile, "%source-compile", "text entry parameters device options from-user?",
               6, 6, "Compile TEXT for DEVICE, and check PARAMETERS against its function ENTRY.")
{
    if (argv[5] != WEFT_FALSE)
        weft_require(vm, WEFT_RIGHT_NATIVE_CODE);
    const char *text = weft_arg_text(vm, argv, 0);
    const char *entry = weft_arg_text(vm, argv, 1);
    if (weft_arg_list(vm, argv, 2) > MOST_PARAMETERS)
        WEFT_RAISE(vm, weft_format(vm, "a kernel has at most %d parameters", MOST_PARAMETERS));
    weft_value handle = weft_foreign_new(vm, &source_class, sizeof(source_kernel));
    source_kernel *source = (source_kernel *)WEFT_AS(weft_foreign, handle)->extra;
    for (weft_value rest = argv[2]; rest != WEFT_NIL; rest = weft_cdr(rest))
        source->parameters[source->count++] = parse_parameter(vm, weft_car(rest));
    source->is_own = argv[5] == WEFT_FALSE;
    weft_device *device = weft_to_device(vm, argv[3]);
    const char *options = weft_arg_text(vm, argv, 4);
    WEFT_RUN(vm, weft_kernel_compile(device, text, entry, options, &source->kernel));
    check_declaration(vm, source, argv[2]);
    return handle;
}

static void parse_dimensions(weft_vm *vm, weft_value value, uint32_t dimensions[3])
{
    int64_t shape[WEFT_MAX_RANK];
    int rank = weft_to_shape(vm, value, shape);
    for (int axis = 0; axis < 3; axis++) {
        if (rank < 1 || rank > 3 || (axis < rank && shape[axis] > INT32_MAX))
            WEFT_RAISE(vm, "a launch has one to three dimensions, each below 2^31", value);
        dimensions[axis] = axis < rank ? (uint32_t)shape[axis] : 1;
    }
}

static void parse_geometry(weft_vm *vm, int argc, const weft_value *argv, int first,
                           weft_launch *launch)
{
    enum { THREADS, GRID, BLOCK, SHARED, OPTION_COUNT };
    weft_value options[OPTION_COUNT];
    weft_arg_options(vm, argc, argv, first,
                     (const char *const[]){"threads", "grid", "block", "shared-bytes", NULL},
                     options);
    if ((options[THREADS] == WEFT_UNBOUND) == (options[GRID] == WEFT_UNBOUND))
        WEFT_RAISE_HINT(vm, "end the call with 'threads 1000, or with 'grid 4 'block 256",
                        "a launch needs either the option threads or the option grid");
    bool by_threads = options[GRID] == WEFT_UNBOUND;
    parse_dimensions(vm, options[by_threads ? THREADS : GRID], launch->grid);
    parse_dimensions(vm,
                     options[BLOCK] == WEFT_UNBOUND ? weft_fixnum(DEFAULT_BLOCK) : options[BLOCK],
                     launch->block);
    launch->count = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (launch->block[axis] == 0)
            WEFT_RAISE(vm, "a block needs at least one thread", options[BLOCK]);
        int64_t threads = (int64_t)launch->grid[axis] * (by_threads ? 1 : launch->block[axis]);
        if (__builtin_mul_overflow(launch->count, threads, &launch->count))
            WEFT_RAISE(vm, "too many threads");
        launch->grid[axis] = threads ? (uint32_t)weft_piece_count(threads, launch->block[axis]) : 0;
    }
    if (options[SHARED] != WEFT_UNBOUND)
        launch->shared_bytes = weft_arg_size(vm, &options[SHARED], 0);
}

static weft_argument array_argument(weft_vm *vm, weft_value *argv, int index, parameter declared,
                                    weft_device *device)
{
    const weft_view *view = declared.access == WEFT_READ ? weft_arg_array(vm, argv, index)
                                                         : weft_arg_output(vm, argv, index);
    if (view->type != declared.type)
        weft_raise_type(vm, argv, index,
                        weft_format(vm, "an array of type %s", weft_dtype_name(declared.type)));
    if (declared.access == WEFT_READ) {
        /* A device without addresses cannot be handed the middle of a buffer. */
        bool inside = view->offset != 0 && !weft_device_describe(device)->traits.has_addresses;
        argv[index] = (inside ? weft_array_copy : weft_array_contiguous)(vm, argv[index], device);
        view = weft_array_view(vm, argv[index]);
    } else if (weft_view_device(view) != device || !weft_view_is_contiguous(view)) {
        weft_raise_type(
            vm, argv, index,
            weft_format(vm, "a contiguous array on %s", weft_device_describe(device)->name));
    }
    return weft_argument_view(view, declared.access);
}

WEFT_PRIMITIVE(source_launch, "%source-launch", "kernel arguments", 2, 2,
               "Launch a kernel from %source-compile. ARGUMENTS is a list that ends with options.")
{
    if (!weft_is_foreign(argv[0], &source_class))
        weft_raise_type(vm, argv, 0, "a kernel");
    const source_kernel *source = (source_kernel *)WEFT_AS(weft_foreign, argv[0])->extra;
    weft_arg_list(vm, argv, 1);
    weft_value vector = weft_list_to_vector(vm, argv[1]);
    weft_value *given = weft_items(vector);
    int count = 0;
    while ((size_t)count < weft_length(vector) && !weft_has_type(given[count], WEFT_SYMBOL))
        count++;
    if (count != source->count)
        WEFT_RAISE(vm,
                   weft_format(vm, "the kernel takes %d arguments, not %d", source->count, count));
    weft_argument arguments[MOST_PARAMETERS];
    weft_element numbers[MOST_PARAMETERS];
    weft_launch launch = {
        .arguments = arguments, .argument_count = count, .awaits_earlier_work = source->is_own};
    parse_geometry(vm, (int)weft_length(vector), given, count, &launch);
    weft_device *device = weft_kernel_device(source->kernel);
    for (int i = 0; i < count; i++) {
        parameter declared = source->parameters[i];
        if (declared.access) {
            arguments[i] = array_argument(vm, given, i, declared, device);
        } else {
            weft_element_store(vm, declared.type, given[i], &numbers[i]);
            arguments[i] = (weft_argument){.value = &numbers[i],
                                           .value_bytes = weft_dtype_size(declared.type)};
        }
    }
    weft_stream *stream = weft_current_stream(vm, device);
    WEFT_RUN(vm, weft_kernel_launch(stream, source->kernel, &launch));
    WEFT_KEEP(vector);
    return WEFT_VOID;
}
