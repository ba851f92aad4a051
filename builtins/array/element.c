/* element.c: element types, and single elements as Scheme values. */
#include "builtins/array/array.h"
#include "src/number.h"

weft_dtype weft_to_dtype(weft_vm *vm, weft_value value, weft_dtype otherwise)
{
    weft_dtype type = otherwise;
    if (value != WEFT_UNBOUND &&
        !(weft_has_type(value, WEFT_SYMBOL) && weft_dtype_parse(weft_symbol_name(value), &type)))
        WEFT_RAISE_HINT(vm, "the types are f64, f32, s64, s32, u8, bool, c64 and c128",
                        "unknown element type", value);
    return type;
}

weft_value weft_dtype_value(weft_vm *vm, weft_dtype type)
{
    return weft_intern(vm, weft_dtype_name(type));
}

weft_dtype weft_default_dtype(weft_value value)
{
    if (weft_is_boolean(value))
        return WEFT_BOOL;
    return weft_has_type(value, WEFT_COMPLEX) ? WEFT_C128 : WEFT_F64;
}

weft_dtype weft_promote(weft_dtype left, weft_dtype right)
{
    if (left == right || right == WEFT_BOOL)
        return left;
    if (left == WEFT_BOOL || left == WEFT_U8)
        return right;
    if (right == WEFT_U8)
        return left;
    if (weft_dtype_is_integer(left) && weft_dtype_is_integer(right))
        return WEFT_S64;
    if ((left == WEFT_F32 && right == WEFT_C64) || (left == WEFT_C64 && right == WEFT_F32))
        return WEFT_C64;
    return weft_dtype_is_complex(left) || weft_dtype_is_complex(right) ? WEFT_C128 : WEFT_F64;
}

weft_value weft_element_value(weft_vm *vm, weft_dtype type, const void *element)
{
    switch (type) {
    case WEFT_F64: return weft_flonum(vm, *(const double *)element);
    case WEFT_F32: return weft_flonum(vm, *(const float *)element);
    case WEFT_S64: return weft_integer(vm, *(const int64_t *)element);
    case WEFT_S32: return weft_fixnum(*(const int32_t *)element);
    case WEFT_U8: return weft_fixnum(*(const uint8_t *)element);
    case WEFT_BOOL: return weft_boolean(*(const uint8_t *)element);
    case WEFT_C64:
        return weft_inexact_complex(vm, ((const float *)element)[0], ((const float *)element)[1]);
    default:
        return weft_inexact_complex(vm, ((const double *)element)[0], ((const double *)element)[1]);
    }
}

static _Noreturn void raise_misfit(weft_vm *vm, weft_dtype type, weft_value value)
{
    const char *name = weft_dtype_name(type);
    if (!weft_is_number(value))
        WEFT_RAISE(vm, weft_format(vm, "an element of type %s must be a number", name), value);
    WEFT_RAISE_HINT(vm, "choose a wider 'type",
                    weft_format(vm, "type %s cannot hold the value", name), value);
}

static double to_real(weft_vm *vm, weft_dtype type, weft_value value)
{
    if (weft_is_flonum(value))
        return weft_flonum_value(value);
    if (weft_is_real(value))
        return weft_real_to_double(vm, value);
    double real = 0, imaginary = 1;
    if (weft_is_number(value))
        weft_number_to_doubles(vm, value, &real, &imaginary);
    if (imaginary != 0)
        raise_misfit(vm, type, value);
    return real;
}

static int64_t to_integer(weft_vm *vm, weft_dtype type, weft_value value, int64_t lowest,
                          int64_t highest)
{
    int64_t integer = 0;
    if (weft_is_flonum(value)) {
        double real = weft_flonum_value(value);
        if (!(real >= -0x1p63 && real < 0x1p63) || (double)(int64_t)real != real)
            raise_misfit(vm, type, value);
        integer = (int64_t)real;
    } else if (!weft_integer_to_int64(value, &integer)) {
        raise_misfit(vm, type, value);
    }
    if (integer < lowest || integer > highest)
        raise_misfit(vm, type, value);
    return integer;
}

static void store_complex(weft_vm *vm, weft_dtype type, weft_value value, void *element)
{
    if (!weft_is_number(value))
        raise_misfit(vm, type, value);
    double parts[2];
    weft_number_to_doubles(vm, value, &parts[0], &parts[1]);
    if (type == WEFT_C128)
        memcpy(element, parts, sizeof parts);
    else
        memcpy(element, (float[]){(float)parts[0], (float)parts[1]}, 2 * sizeof(float));
}

void weft_element_store(weft_vm *vm, weft_dtype type, weft_value value, void *element)
{
    if (weft_is_boolean(value))
        value = weft_fixnum(value == WEFT_TRUE);
    switch (type) {
    case WEFT_F64: *(double *)element = to_real(vm, type, value); break;
    case WEFT_F32: *(float *)element = (float)to_real(vm, type, value); break;
    case WEFT_S64: *(int64_t *)element = to_integer(vm, type, value, INT64_MIN, INT64_MAX); break;
    case WEFT_S32:
        *(int32_t *)element = (int32_t)to_integer(vm, type, value, INT32_MIN, INT32_MAX);
        break;
    case WEFT_U8: *(uint8_t *)element = (uint8_t)to_integer(vm, type, value, 0, UINT8_MAX); break;
    case WEFT_BOOL: *(uint8_t *)element = (uint8_t)to_integer(vm, type, value, 0, 1); break;
    default: store_complex(vm, type, value, element);
    }
}

weft_value weft_view_ref(weft_vm *vm, const weft_view *view, int64_t offset)
{
    size_t bytes = weft_dtype_size(view->type);
    size_t offset_bytes = (size_t)(view->offset + offset) * bytes;
    weft_element element;
    const char *first = weft_view_at_hand(view);
    if (first)
        return weft_element_value(vm, view->type, first + offset * (int64_t)bytes);
    WEFT_RUN(vm, weft_buffer_read(view->buffer, offset_bytes, &element, bytes));
    return weft_element_value(vm, view->type, &element);
}

static _Noreturn void raise_indices(weft_vm *vm, const weft_value *argv, int count)
{
    int rank = weft_array_of(argv[0])->view.rank;
    weft_value indices = weft_list_of(vm, (size_t)count, argv + 1);
    if (count != rank)
        WEFT_RAISE_HINT(
            vm, "array-at and array-slice take a part of an array",
            weft_format(vm, "the array takes %d %s", rank, rank == 1 ? "index" : "indices"),
            indices, argv[0]);
    WEFT_RAISE_HINT(vm, "indices are exact integers that count from 0", "index out of range",
                    count == 1 ? argv[1] : indices, argv[0]);
}

/* ARGV is the array and COUNT indices. */
static int64_t element_offset(weft_vm *vm, const weft_view *view, const weft_value *argv, int count)
{
    if (WEFT_UNLIKELY(count != view->rank))
        raise_indices(vm, argv, count);
    int64_t offset = 0;
    for (int axis = 0; axis < count; axis++) {
        int64_t index = weft_fixnum_value(argv[1 + axis]);
        if (WEFT_UNLIKELY(!weft_is_fixnum(argv[1 + axis]) || index < 0 ||
                          index >= view->shape[axis]))
            raise_indices(vm, argv, count);
        offset += index * view->strides[axis];
    }
    return offset;
}

WEFT_PRIMITIVE(
    array_ref, "array-ref", "array index ...", 1, WEFT_MANY,
    "Return the element of ARRAY at the indices, waiting for the work that produces it.\n"
    "To read many elements of an array on a GPU, use array->host first.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    return weft_view_ref(vm, view, element_offset(vm, view, argv, argc - 1));
}

WEFT_PRIMITIVE(
    array_set, "array-set!", "array index ... value", 2, WEFT_MANY,
    "Store VALUE in ARRAY at the indices. A value that the type cannot hold is an error.")
{
    const weft_view *view = weft_arg_output(vm, argv, 0);
    size_t bytes = weft_dtype_size(view->type);
    int64_t offset = element_offset(vm, view, argv, argc - 2);
    char *first = weft_view_at_hand(view);
    if (first) {
        weft_element_store(vm, view->type, argv[argc - 1], first + offset * (int64_t)bytes);
        return WEFT_VOID;
    }
    size_t offset_bytes = (size_t)(view->offset + offset) * bytes;
    weft_element element;
    weft_element_store(vm, view->type, argv[argc - 1], &element);
    weft_stream *stream = weft_is_host(weft_view_device(view)) ? NULL : weft_chosen_stream(vm);
    WEFT_RUN(vm, weft_buffer_write(stream, view->buffer, offset_bytes, &element, bytes));
    return WEFT_VOID;
}

WEFT_PRIMITIVE(array_fill, "array-fill!", "array value", 2, 2,
               "Store VALUE in every element of ARRAY.")
{
    const weft_view *view = weft_arg_output(vm, argv, 0);
    weft_element element;
    weft_element_store(vm, view->type, argv[1], &element);
    weft_stream *stream = weft_current_stream(vm, weft_view_device(view));
    WEFT_RUN(vm, weft_fill(stream, view, &element));
    return WEFT_VOID;
}

WEFT_PRIMITIVE(promote_types, "promote-types", "type ...", 1, WEFT_MANY,
               "Return the element type that arrays of these types give together, as in NumPy 2.\n"
               "(promote-types 'f32 's32) => f64")
{
    weft_dtype type = WEFT_BOOL;
    for (int i = 0; i < argc; i++)
        type = weft_promote(type, weft_to_dtype(vm, argv[i], WEFT_F64));
    return weft_dtype_value(vm, type);
}

WEFT_PRIMITIVE(type_bytes, "element-bytes", "type", 1, 1,
               "Return the size in bytes of one element of TYPE.\n(element-bytes 'f32) => 4")
{
    return weft_fixnum((int64_t)weft_dtype_size(weft_to_dtype(vm, argv[0], WEFT_F64)));
}
