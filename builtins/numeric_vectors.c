/* numeric_vectors.c: bytevectors and the other homogeneous vectors of SRFI 4. */
#include "builtins/sequences.h"
#include "src/number.h"

static inline weft_value load(weft_vm *vm, weft_type type, weft_value vector, size_t index)
{
    const void *data = weft_bytes(vector);
    switch (type) {
    case WEFT_BYTEVECTOR: return weft_fixnum(((const uint8_t *)data)[index]);
    case WEFT_S8VECTOR: return weft_fixnum(((const int8_t *)data)[index]);
    case WEFT_U16VECTOR: return weft_fixnum(((const uint16_t *)data)[index]);
    case WEFT_S16VECTOR: return weft_fixnum(((const int16_t *)data)[index]);
    case WEFT_U32VECTOR: return weft_fixnum(((const uint32_t *)data)[index]);
    case WEFT_S32VECTOR: return weft_fixnum(((const int32_t *)data)[index]);
    case WEFT_U64VECTOR: return weft_unsigned_integer(vm, ((const uint64_t *)data)[index]);
    case WEFT_S64VECTOR: return weft_integer(vm, ((const int64_t *)data)[index]);
    case WEFT_F32VECTOR: return weft_flonum(vm, ((const float *)data)[index]);
    default: return weft_flonum(vm, ((const double *)data)[index]);
    }
}

static _Noreturn void raise_element(weft_vm *vm, weft_value number, int64_t lowest,
                                    uint64_t highest)
{
    WEFT_RAISE(
        vm, weft_format(vm, "an element must be an exact integer from %ld to %lu", lowest, highest),
        number);
}

static inline int64_t signed_element(weft_vm *vm, weft_value number, int64_t lowest,
                                     int64_t highest)
{
    int64_t element = weft_fixnum_value(number), large;
    if (WEFT_LIKELY(weft_is_fixnum(number) && element >= lowest && element <= highest))
        return element;
    if (!weft_integer_to_int64(number, &large) || large < lowest || large > highest)
        raise_element(vm, number, lowest, (uint64_t)highest);
    return large;
}

static inline double real_element(weft_vm *vm, weft_value number)
{
    if (WEFT_LIKELY(weft_is_flonum(number)))
        return weft_flonum_value(number);
    if (!weft_is_real(number))
        WEFT_RAISE(vm, "an element must be a real number", number);
    return weft_real_to_double(vm, number);
}

static inline __attribute__((always_inline)) void store(weft_vm *vm, weft_type type, void *data,
                                                        size_t index, weft_value number)
{
#define STORE(element, lowest, highest)                                                            \
    ((element *)data)[index] = (element)signed_element(vm, number, lowest, highest)
    switch (type) {
    case WEFT_BYTEVECTOR: STORE(uint8_t, 0, UINT8_MAX); break;
    case WEFT_S8VECTOR: STORE(int8_t, INT8_MIN, INT8_MAX); break;
    case WEFT_U16VECTOR: STORE(uint16_t, 0, UINT16_MAX); break;
    case WEFT_S16VECTOR: STORE(int16_t, INT16_MIN, INT16_MAX); break;
    case WEFT_U32VECTOR: STORE(uint32_t, 0, UINT32_MAX); break;
    case WEFT_S32VECTOR: STORE(int32_t, INT32_MIN, INT32_MAX); break;
    case WEFT_S64VECTOR: STORE(int64_t, INT64_MIN, INT64_MAX); break;
    case WEFT_U64VECTOR:
        if (!weft_integer_to_uint64(number, (uint64_t *)data + index))
            raise_element(vm, number, 0, UINT64_MAX);
        break;
    case WEFT_F32VECTOR: ((float *)data)[index] = (float)real_element(vm, number); break;
    default: ((double *)data)[index] = real_element(vm, number);
    }
#undef STORE
}

static weft_value load_any(weft_vm *vm, weft_value vector, size_t index)
{
    return load(vm, weft_type_of(vector), vector, index);
}

static void store_any(weft_vm *vm, weft_value vector, size_t index, weft_value number)
{
    store(vm, weft_type_of(vector), weft_bytes(vector), index, number);
}

static weft_value make(weft_vm *vm, weft_type type, int argc, const weft_value *argv)
{
    size_t length = weft_arg_new_length(vm, argv, 0);
    uint64_t element = 0;
    if (argc > 1)
        store(vm, type, &element, 0, argv[1]);
    weft_value vector = weft_numeric_vector_new(vm, type, length);
    if (element == 0 || length == 0)
        return vector;
    size_t done = weft_numeric_element_bytes(type), total = length * done;
    char *data = memcpy(weft_bytes(vector), &element, done);
    for (; done < total; done *= 2)
        memcpy(data + done, data, done < total - done ? done : total - done);
    return vector;
}

static weft_value from_arguments(weft_vm *vm, weft_type type, int argc, const weft_value *argv)
{
    weft_value vector = weft_numeric_vector_new(vm, type, (size_t)argc);
    for (int i = 0; i < argc; i++)
        store_any(vm, vector, (size_t)i, argv[i]);
    return vector;
}

static weft_value from_list(weft_vm *vm, weft_type type, const weft_value *argv)
{
    size_t length = weft_arg_list(vm, argv, 0);
    weft_value vector = weft_numeric_vector_new(vm, type, length), rest = argv[0];
    for (size_t i = 0; i < length; i++, rest = weft_cdr(rest))
        store_any(vm, vector, i, weft_car(rest));
    return vector;
}

static weft_value to_list(weft_vm *vm, weft_value vector, int argc, const weft_value *argv)
{
    weft_span span = weft_arg_span(vm, argc, argv, 1, weft_length(vector));
    weft_value list = WEFT_NIL;
    while (span.end > span.start)
        list = weft_cons(vm, load_any(vm, vector, --span.end), list);
    return list;
}

/* NOUN has its article. ACCESS is the stem of the names that read and write an element. */
#define VECTOR_TYPE(id, type, name, noun, access)                                                  \
    WEFT_PRIMITIVE(is_##id, name "?", "object", 1, 1, "Return whether OBJECT is " noun ".")        \
    {                                                                                              \
        return weft_boolean(weft_has_type(argv[0], type));                                         \
    }                                                                                              \
    WEFT_PRIMITIVE(make_##id, "make-" name, "k [fill]", 1, 2,                                      \
                   "Return " noun " of K elements, each of them FILL or else 0.")                  \
    {                                                                                              \
        return make(vm, type, argc, argv);                                                         \
    }                                                                                              \
    WEFT_PRIMITIVE(id, name, "number ...", 0, WEFT_MANY, "Return " noun " of the numbers.")        \
    {                                                                                              \
        return from_arguments(vm, type, argc, argv);                                               \
    }                                                                                              \
    WEFT_PRIMITIVE(id##_length, name "-length", "vector", 1, 1,                                    \
                   "Return the number of elements in VECTOR, " noun ".")                           \
    {                                                                                              \
        return weft_fixnum((int64_t)weft_length(weft_arg_object(vm, argv, 0, type, noun)));        \
    }                                                                                              \
    WEFT_PRIMITIVE(id##_ref, access "-ref", "vector k", 2, 2,                                      \
                   "Return element K of VECTOR, " noun ".")                                        \
    {                                                                                              \
        weft_value vector = weft_arg_object(vm, argv, 0, type, noun);                              \
        return load(vm, type, vector, weft_arg_index(vm, argv, 1, weft_length(vector)));           \
    }                                                                                              \
    WEFT_PRIMITIVE(id##_set, access "-set!", "vector k number", 3, 3,                              \
                   "Store NUMBER as element K of VECTOR, " noun ".")                               \
    {                                                                                              \
        weft_value vector = weft_arg_object(vm, argv, 0, type, noun);                              \
        store(vm, type, weft_bytes(vector), weft_arg_index(vm, argv, 1, weft_length(vector)),      \
              argv[2]);                                                                            \
        return WEFT_VOID;                                                                          \
    }

#define SRFI_4_TYPE(tag, type, article)                                                            \
    VECTOR_TYPE(tag, type, #tag "vector", article " " #tag "vector", #tag "vector")                \
    WEFT_PRIMITIVE(tag##_to_list, #tag "vector->list", "vector [start end]", 1, 3,                 \
                   "Return a list of the elements of VECTOR, " article " " #tag "vector.")         \
    {                                                                                              \
        return to_list(vm, weft_arg_object(vm, argv, 0, type, article " " #tag "vector"), argc,    \
                       argv);                                                                      \
    }                                                                                              \
    WEFT_PRIMITIVE(list_to_##tag, "list->" #tag "vector", "list", 1, 1,                            \
                   "Return " article " " #tag "vector of the numbers in LIST.")                    \
    {                                                                                              \
        return from_list(vm, type, argv);                                                          \
    }

VECTOR_TYPE(bytevector, WEFT_BYTEVECTOR, "bytevector", "a bytevector", "bytevector-u8")
SRFI_4_TYPE(u8, WEFT_BYTEVECTOR, "a")
SRFI_4_TYPE(s8, WEFT_S8VECTOR, "an")
SRFI_4_TYPE(u16, WEFT_U16VECTOR, "a")
SRFI_4_TYPE(s16, WEFT_S16VECTOR, "an")
SRFI_4_TYPE(u32, WEFT_U32VECTOR, "a")
SRFI_4_TYPE(s32, WEFT_S32VECTOR, "an")
SRFI_4_TYPE(u64, WEFT_U64VECTOR, "a")
SRFI_4_TYPE(s64, WEFT_S64VECTOR, "an")
SRFI_4_TYPE(f32, WEFT_F32VECTOR, "an")
SRFI_4_TYPE(f64, WEFT_F64VECTOR, "an")

WEFT_PRIMITIVE(bytevector_copy, "bytevector-copy", "bytevector [start end]", 1, 3,
               "Return a copy of BYTEVECTOR, or of its part from START to before END.")
{
    weft_value from = weft_arg_bytevector(vm, argv, 0);
    weft_span span = weft_arg_span(vm, argc, argv, 1, weft_length(from));
    weft_value copy = weft_numeric_vector_unfilled(vm, WEFT_BYTEVECTOR, span.end - span.start);
    memcpy(weft_bytes(copy), (const char *)weft_bytes(from) + span.start, span.end - span.start);
    return copy;
}

WEFT_PRIMITIVE(bytevector_copy_into, "bytevector-copy!", "to at from [start end]", 3, 5,
               "Copy the bytes of FROM into TO, starting at index AT. The two may overlap.")
{
    char *to = weft_bytes(weft_arg_bytevector(vm, argv, 0));
    const char *from = weft_bytes(weft_arg_bytevector(vm, argv, 2));
    weft_copy copy = weft_arg_copy(vm, argc, argv);
    memmove(to + copy.at, from + copy.start, copy.count);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(bytevector_append, "bytevector-append", "bytevector ...", 0, WEFT_MANY,
               "Return a new bytevector of the bytes of each BYTEVECTOR in turn.")
{
    size_t length = 0;
    for (int i = 0; i < argc; i++)
        length += weft_length(weft_arg_bytevector(vm, argv, i));
    weft_value result = weft_numeric_vector_unfilled(vm, WEFT_BYTEVECTOR, length);
    char *out = weft_bytes(result);
    for (int i = 0; i < argc; i++)
        out = mempcpy(out, weft_bytes(argv[i]), weft_length(argv[i]));
    return result;
}
