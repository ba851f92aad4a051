/* array.c: arrays on the host's memory, and the host's access to arrays. */
#include "builtins/api/exchange.h"
#include "src/text.h"

#include <stdlib.h>

weft_value_kind weft_get_kind(weft_value value)
{
    return weft_is_array(value) ? WEFT_KIND_ARRAY : weft_host_kind(value);
}

weft_dtype weft_host_dtype(weft_vm *vm, const char *name)
{
    weft_host_need(vm, name, "the type");
    return weft_to_dtype(vm, weft_intern_bytes(vm, name, strlen(name), true), WEFT_F64);
}

static void check_addressable(weft_vm *vm, const weft_device *device)
{
    const weft_device_info *info = weft_device_describe(device);
    if (!info->traits.has_addresses)
        WEFT_RAISE_HINT(vm, "go by way of the host, with array->host and array->device",
                        weft_format(vm, "memory on %s has no address to share", info->name));
}

const weft_view *weft_host_view(weft_vm *vm, weft_value value)
{
    if (!weft_is_array(weft_host_given(vm, value)))
        weft_host_refuse(vm, "an array", value);
    const weft_view *view = weft_array_view(vm, value);
    check_addressable(vm, weft_view_device(view));
    return view;
}

weft_layout weft_layout_of(const weft_view *view)
{
    uintptr_t first = (uintptr_t)weft_buffer_data(view->buffer) +
                      (uintptr_t)view->offset * weft_dtype_size(view->type);
    return (weft_layout){.data = (void *)first,
                         .device = weft_device_describe(weft_view_device(view))->name,
                         .type = weft_dtype_name(view->type),
                         .rank = view->rank,
                         .shape = view->shape,
                         .strides = view->strides};
}

/* Row-major, with no buffer yet. */
static weft_view view_for(weft_vm *vm, const weft_layout *layout)
{
    if (layout->rank > 0)
        weft_host_need(vm, layout->shape, "the shape");
    weft_view view = {0};
    size_t bytes = 0;
    WEFT_RUN(vm, weft_view_init(&view, weft_host_dtype(vm, layout->type), layout->rank,
                                layout->shape, &bytes));
    return view;
}

static weft_value make_zeros(weft_vm *vm, void *data)
{
    const weft_layout *layout = data;
    weft_device *device =
        weft_device_option(vm, layout->device ? weft_string_from_c(vm, layout->device) : WEFT_NONE);
    weft_view wanted = view_for(vm, layout);
    weft_value array = weft_array_new(vm, device, wanted.type, wanted.rank, wanted.shape);
    WEFT_RUN(vm, weft_fill(weft_current_stream(vm, device), weft_array_view(vm, array),
                           &(weft_element){.c128 = {0, 0}}));
    return array;
}

weft_value weft_new_array(weft_vm *vm, const char *device, const char *type, int rank,
                          const int64_t *shape)
{
    weft_layout layout = {.device = device, .type = type, .rank = rank, .shape = shape};
    return WEFT_HOST_MAKE(vm, make_zeros, &layout);
}

/* ---- Loans ----
 *
 * The runtime gives memory back only when the work on it is done, which weft_close has to wait for.
 * A ledger counts an interpreter's open loans, and one more until it closes. */

typedef atomic_size_t ledger;

typedef struct receipt {
    ledger *open_loans;
    void (*release)(void *context);
    void *context;
} receipt;

static void strike_off(ledger *open_loans)
{
    if (atomic_fetch_sub(open_loans, 1) == 1)
        free(open_loans);
}

static void end_loan(void *data)
{
    receipt *ended = data;
    if (ended->release)
        ended->release(ended->context);
    strike_off(ended->open_loans);
    free(ended);
}

static void settle_loans(void *open_loans)
{
    if (atomic_load((ledger *)open_loans) > 1)
        (void)weft_rt_synchronize();
    strike_off(open_loans);
}

static ledger *ledger_of(weft_vm *vm)
{
    weft_host *host = vm->host;
    if (!host->after_close) {
        ledger *opened = malloc(sizeof *opened);
        if (!opened)
            weft_throw(vm, vm->out_of_memory);
        atomic_init(opened, 1);
        host->after_close = settle_loans;
        host->after_close_data = opened;
    }
    return host->after_close_data;
}

/* Give VIEW the host's STRIDES and the offset of its first element, and return the bytes spanned.
 */
static size_t apply_strides(weft_vm *vm, weft_view *view, const int64_t *strides)
{
    if (!strides || weft_view_count(view) == 0)
        return weft_view_bytes(view);
    int64_t low = 0, high = 0, bytes = 0;
    bool overflow = false;
    for (int axis = 0; axis < view->rank; axis++) {
        /* Producers put anything in the stride of an axis with one element. */
        if (view->shape[axis] == 1)
            continue;
        int64_t reach;
        view->strides[axis] = strides[axis];
        overflow |= __builtin_mul_overflow(view->shape[axis] - 1, strides[axis], &reach);
        int64_t *bound = reach < 0 ? &low : &high;
        overflow |= __builtin_add_overflow(*bound, reach, bound);
    }
    overflow |= __builtin_sub_overflow(high, low, &bytes);
    overflow |= __builtin_mul_overflow((uint64_t)bytes + 1, weft_dtype_size(view->type), &bytes);
    if (overflow)
        WEFT_RAISE(vm, "the strides reach beyond any memory");
    view->offset = -low;
    return (size_t)bytes;
}

static void check_address(weft_vm *vm, const void *address, const weft_view *view, bool on_host)
{
    if (weft_view_count(view) == 0)
        return;
    weft_host_need(vm, address, "the data");
    /* C aligns a complex number like its parts, and CUDA like the whole. */
    size_t alignment =
        weft_dtype_size(view->type) / (on_host && weft_dtype_is_complex(view->type) ? 2 : 1);
    if ((uintptr_t)address % alignment != 0)
        WEFT_RAISE(vm, weft_format(vm, "%s data at %p is not aligned to %zu bytes",
                                   weft_dtype_name(view->type), address, alignment));
}

static weft_rt_status wrap(weft_device *device, void *start, size_t bytes, receipt terms,
                           weft_buffer **out)
{
    receipt *kept = malloc(sizeof *kept);
    if (!kept)
        return weft_rt_fail(WEFT_RT_OUT_OF_MEMORY, "out of host memory");
    *kept = terms;
    weft_rt_status status = weft_buffer_wrap(device, start, bytes, end_loan, kept, out);
    if (status == WEFT_RT_OK)
        atomic_fetch_add(terms.open_loans, 1);
    else
        free(kept);
    return status;
}

weft_value weft_loan_take(weft_vm *vm, weft_loan *loan)
{
    const weft_layout *layout = &loan->layout;
    weft_host_need(vm, layout->device, "the device");
    weft_device *device = weft_to_device(vm, weft_string_from_c(vm, layout->device));
    check_addressable(vm, device);
    weft_view view = view_for(vm, layout);
    size_t bytes = apply_strides(vm, &view, layout->strides);
    check_address(vm, layout->data, &view, weft_is_host(device));
    uintptr_t start = (uintptr_t)layout->data - (uintptr_t)view.offset * weft_dtype_size(view.type);

    receipt terms = {ledger_of(vm), loan->release, loan->context};
    weft_value array = weft_array_handle(vm);
    WEFT_RUN(vm, wrap(device, (void *)start, bytes, terms, &view.buffer));
    /* Without a callback, a collection would give the host nothing back. */
    weft_array_of(array)->view = view;
    weft_foreign_attach(vm, array, view.buffer, loan->release ? bytes : 0);
    loan->taken = true;
    /* Other streams wait for what the host has put on this one. */
    if (!weft_is_host(device))
        WEFT_RUN(vm, weft_stream_touch(weft_current_stream(vm, device), &view, WEFT_UPDATE));
    return array;
}

weft_value weft_loan_make(weft_vm *vm, const char *function, weft_host_body *body, void *data,
                          weft_loan *loan)
{
    weft_value array = weft_host_make(vm, function, body, data);
    if (!loan->taken && loan->release)
        loan->release(loan->context);
    return array;
}

typedef struct wrapping {
    const weft_layout *layout;
    weft_loan loan;
} wrapping;

static weft_value take_layout(weft_vm *vm, void *data)
{
    wrapping *wanted = data;
    weft_host_need(vm, wanted->layout, "the layout");
    wanted->loan.layout = *wanted->layout;
    return weft_loan_take(vm, &wanted->loan);
}

weft_value weft_wrap_array(weft_vm *vm, const weft_layout *layout, void (*release)(void *context),
                           void *context)
{
    wrapping wanted = {layout, {.release = release, .context = context}};
    return weft_loan_make(vm, __func__, take_layout, &wanted, &wanted.loan);
}

/* ---- Access ---- */

typedef struct inspection {
    weft_value array;
    weft_layout *layout;
} inspection;

static weft_value inspect(weft_vm *vm, void *data)
{
    const inspection *wanted = data;
    const weft_view *view = weft_host_view(vm, wanted->array);
    WEFT_RUN(vm, weft_view_wait(view, WEFT_UPDATE));
    if (wanted->layout)
        *wanted->layout = weft_layout_of(view);
    return WEFT_VOID;
}

weft_status weft_get_array(weft_vm *vm, weft_value array, weft_layout *layout)
{
    return WEFT_HOST_WAIT(vm, inspect, (&(inspection){array, layout}));
}

static weft_value free_array(weft_vm *vm, void *data)
{
    weft_value array = *(weft_value *)data;
    if (!weft_is_array(weft_host_given(vm, array)))
        weft_host_refuse(vm, "an array", array);
    if (weft_array_is_freed(array)) {
        /* The script has freed it, perhaps with work in flight, and nothing says which work. */
        WEFT_RUN(vm, weft_rt_synchronize());
        weft_vm_poll(vm);
        return WEFT_VOID;
    }
    weft_buffer *buffer = weft_array_of(array)->view.buffer;
    WEFT_RUN(vm, weft_buffer_wait(buffer, 0, weft_buffer_size(buffer), WEFT_WRITE));
    /* The wait may have ended because an interrupt stopped a kernel. */
    weft_vm_poll(vm);
    weft_array_free(vm, array);
    return WEFT_VOID;
}

weft_status weft_free_array(weft_vm *vm, weft_value array)
{
    return WEFT_HOST_WAIT(vm, free_array, &array);
}
