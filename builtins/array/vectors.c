/* vectors.c: arrays to and from bytevectors and SRFI 4 vectors. All of these copy. */
#include "builtins/array/array.h"
#include "builtins/array/convert.h"

static weft_encoding vector_encoding(weft_value vector)
{
    unsigned type = weft_type_of(vector);
    bool is_signed = type == WEFT_S8VECTOR || type == WEFT_S16VECTOR || type == WEFT_S32VECTOR ||
                     type == WEFT_S64VECTOR;
    const char *kind = type >= WEFT_F32VECTOR ? "f" : is_signed ? "i" : "u";
    return (weft_encoding){.kind = *kind, .bytes = (int)weft_numeric_element_bytes(type)};
}

/* An array of COUNT numbers at DATA. SHAPE and DEVICE are options. */
static weft_value decode(weft_vm *vm, void *data, weft_encoding encoding, size_t count,
                         weft_value shape, weft_value device)
{
    weft_device *target = weft_device_option(vm, device);
    weft_dtype type = WEFT_U8;
    weft_encoding_dtype(encoding, &type);
    int64_t extents[WEFT_MAX_RANK] = {(int64_t)count};
    int rank = shape == WEFT_UNBOUND ? 1 : weft_to_shape(vm, shape, extents);
    weft_view layout;
    size_t bytes = 0;
    if (weft_view_init(&layout, type, rank, extents, &bytes) != WEFT_RT_OK ||
        (size_t)weft_view_count(&layout) != count)
        WEFT_RAISE(vm, weft_format(vm, "the shape must have %zu elements", count), shape);

    void *to = NULL;
    weft_value array = weft_array_new_host(vm, type, rank, extents, &to);
    if (!weft_convert(to, type, data, encoding, count))
        WEFT_RAISE(vm, "an element is too large for s64, the widest integer type");
    return weft_array_result(vm, weft_array_move(vm, array, target));
}

WEFT_PRIMITIVE(vector_to_array, "vector->array", "vector ['shape s] ['device d]", 1, WEFT_MANY,
               "Return an array, on the current device, of the elements of a bytevector or an\n"
               "SRFI 4 VECTOR. Integer types that arrays lack become s32 or s64.\n"
               "(vector->array (f32vector 1 2 3 4) 'shape '(2 2))")
{
    enum { SHAPE, DEVICE, OPTION_COUNT };
    weft_value options[OPTION_COUNT];
    if (!weft_is_object(argv[0]) || !weft_numeric_element_bytes(weft_type_of(argv[0])))
        weft_raise_type(vm, argv, 0, "a bytevector or an SRFI 4 vector");
    weft_arg_options(vm, argc, argv, 1, (const char *const[]){"shape", "device", NULL}, options);
    return decode(vm, weft_bytes(argv[0]), vector_encoding(argv[0]), weft_length(argv[0]),
                  options[SHAPE], options[DEVICE]);
}

WEFT_PRIMITIVE(
    bytevector_to_array, "bytevector->array", "bytevector ['type t] ['shape s] ['device d]", 1,
    WEFT_MANY,
    "Return an array, on the current device, whose bytes are those of BYTEVECTOR, in this\n"
    "machine's byte order. The type is u8 unless given.")
{
    enum { TYPE, SHAPE, DEVICE, OPTION_COUNT };
    weft_value options[OPTION_COUNT];
    size_t bytes = weft_length(weft_arg_bytevector(vm, argv, 0));
    weft_arg_options(vm, argc, argv, 1, (const char *const[]){"type", "shape", "device", NULL},
                     options);
    weft_dtype type = weft_to_dtype(vm, options[TYPE], WEFT_U8);
    if (bytes % weft_dtype_size(type) != 0)
        WEFT_RAISE(vm, weft_format(vm, "%zu bytes are not a whole number of elements", bytes),
                   options[TYPE]);
    return decode(vm, weft_bytes(argv[0]), weft_dtype_encoding(type), bytes / weft_dtype_size(type),
                  options[SHAPE], options[DEVICE]);
}

static weft_value encode(weft_vm *vm, weft_value array, weft_type type)
{
    const weft_view *view = weft_array_view(vm, array);
    size_t bytes = weft_view_bytes(view);
    weft_value vector =
        weft_numeric_vector_unfilled(vm, type, bytes / weft_numeric_element_bytes(type));
    weft_value source = weft_array_contiguous(vm, array, weft_view_device(view));
    view = weft_array_view(vm, source);
    WEFT_RUN(vm, weft_buffer_read(view->buffer, (size_t)view->offset * weft_dtype_size(view->type),
                                  weft_bytes(vector), bytes));
    weft_array_discard(vm, source, array);
    return vector;
}

WEFT_PRIMITIVE(array_to_vector, "array->vector", "array", 1, 1,
               "Return ARRAY's elements, in row-major order, as the SRFI 4 vector of their type.\n"
               "bool gives a bytevector, and a complex element gives its two parts in turn.")
{
    static const weft_type types[WEFT_DTYPE_COUNT] = {
        [WEFT_F64] = WEFT_F64VECTOR, [WEFT_F32] = WEFT_F32VECTOR, [WEFT_S64] = WEFT_S64VECTOR,
        [WEFT_S32] = WEFT_S32VECTOR, [WEFT_U8] = WEFT_BYTEVECTOR, [WEFT_BOOL] = WEFT_BYTEVECTOR,
        [WEFT_C64] = WEFT_F32VECTOR, [WEFT_C128] = WEFT_F64VECTOR};
    return encode(vm, argv[0], types[weft_arg_array(vm, argv, 0)->type]);
}

WEFT_PRIMITIVE(array_to_bytevector, "array->bytevector", "array", 1, 1,
               "Return the bytes of ARRAY's elements, in row-major order, as a bytevector.")
{
    weft_arg_array(vm, argv, 0);
    return encode(vm, argv[0], WEFT_BYTEVECTOR);
}
