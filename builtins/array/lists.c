/* lists.c: arrays to and from nested lists. */
#include "builtins/array/array.h"

typedef struct nesting {
    weft_vm *vm;
    int rank;
    int64_t shape[WEFT_MAX_RANK];
    weft_dtype type;
    size_t element_bytes;
    char *cursor; /* the next element; NULL while the lists are only being checked */
} nesting;

/* The shape is that of the first elements. */
static void measure(nesting *nest, weft_value nested)
{
    for (weft_value first = nested; weft_is_pair(first) || first == WEFT_NIL;
         first = weft_car(first)) {
        if (nest->rank == WEFT_MAX_RANK)
            WEFT_RAISE(nest->vm,
                       weft_format(nest->vm, "an array has at most %d axes", WEFT_MAX_RANK),
                       nested);
        ptrdiff_t length = weft_list_length(first);
        if (length < 0)
            WEFT_RAISE(nest->vm, "not a proper list", first);
        nest->shape[nest->rank++] = length;
        if (length == 0)
            break;
    }
}

static inline void visit_element(nesting *nest, weft_value element)
{
    if (nest->cursor) {
        if (nest->type == WEFT_F64 && weft_is_flonum(element))
            *(double *)nest->cursor = weft_flonum_value(element);
        else
            weft_element_store(nest->vm, nest->type, element, nest->cursor);
        nest->cursor += nest->element_bytes;
    } else if (weft_is_pair(element) || element == WEFT_NIL) {
        WEFT_RAISE(nest->vm, "the lists are ragged: expected a number", element);
    } else if (nest->type == WEFT_BOOL || weft_is_object(element)) {
        nest->type = weft_promote(nest->type, weft_default_dtype(element));
    }
}

static void visit(nesting *nest, weft_value nested, int axis)
{
    if (axis == nest->rank) {
        visit_element(nest, nested);
        return;
    }
    if (nest->vm->requests)
        weft_vm_poll(nest->vm);
    weft_value rest = nested;
    int64_t left = nest->shape[axis];
    for (; left > 0 && weft_is_pair(rest); left--, rest = weft_cdr(rest)) {
        if (axis == nest->rank - 1)
            visit_element(nest, weft_car(rest));
        else
            visit(nest, weft_car(rest), axis + 1);
    }
    if (left > 0 || rest != WEFT_NIL)
        WEFT_RAISE(nest->vm,
                   weft_format(nest->vm, "the lists are ragged: expected a list of %lld",
                               (long long)nest->shape[axis]),
                   nested);
}

WEFT_PRIMITIVE(
    list_to_array, "list->array", "nested ['type t] ['device d]", 1, WEFT_MANY,
    "Return an array, on the current device, of the numbers in the NESTED lists. The type\n"
    "is f64 unless a number is complex or all are booleans. A bare number has no axes.\n"
    "(list->array '((1 2) (3 4)) 'type 's32)")
{
    enum { TYPE, DEVICE, OPTION_COUNT };
    weft_value options[OPTION_COUNT];
    weft_arg_options(vm, argc, argv, 1, (const char *const[]){"type", "device", NULL}, options);
    weft_device *device = weft_device_option(vm, options[DEVICE]);

    nesting nest = {.vm = vm, .type = WEFT_BOOL};
    measure(&nest, argv[0]);
    visit(&nest, argv[0], 0);
    bool is_empty = nest.rank > 0 && nest.shape[nest.rank - 1] == 0;
    nest.type = weft_to_dtype(vm, options[TYPE], is_empty ? WEFT_F64 : nest.type);

    void *data = NULL;
    weft_value array = weft_array_new_host(vm, nest.type, nest.rank, nest.shape, &data);
    nest.cursor = data;
    nest.element_bytes = weft_dtype_size(nest.type);
    visit(&nest, argv[0], 0);
    return weft_array_result(vm, weft_array_move(vm, array, device));
}

static weft_value nested_list(weft_vm *vm, const weft_view *view, const char *data, int64_t offset,
                              int axis)
{
    if (axis == view->rank)
        return weft_element_value(vm, view->type,
                                  data + offset * (int64_t)weft_dtype_size(view->type));
    weft_value list = WEFT_NIL;
    for (int64_t index = view->shape[axis]; index-- > 0;) {
        if (index % 4096 == 0)
            weft_vm_poll(vm);
        list = weft_cons(
            vm, nested_list(vm, view, data, offset + index * view->strides[axis], axis + 1), list);
    }
    return list;
}

WEFT_PRIMITIVE(array_to_list, "array->list", "array", 1, 1,
               "Return ARRAY's elements as nested lists, or its one element if it has no axes.")
{
    weft_arg_array(vm, argv, 0);
    weft_value host = weft_array_on(vm, argv[0], weft_device_cpu());
    const weft_view *view = weft_array_view(vm, host);
    weft_value list = nested_list(vm, view, weft_host_data(vm, view, WEFT_READ), 0, 0);
    weft_array_discard(vm, host, argv[0]);
    return list;
}
