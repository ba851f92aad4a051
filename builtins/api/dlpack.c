/* dlpack.c: arrays as DLPack tensors, in both directions.
 *
 * The structures are declared here, from version 1 of the standard, because distributions still
 * ship a dlpack.h without the versioned one. */
#include "builtins/api/exchange.h"

#include <stdlib.h>

enum { ON_CPU = 1, ON_CUDA = 2, ON_PINNED_HOST = 3, ON_CUDA_MANAGED = 13 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_COMPLEX = 5, CODE_BOOL = 6 };
enum { MAJOR_VERSION = 1, FLAG_READ_ONLY = 1 };

typedef struct plain_tensor {
    void *data;
    int32_t device_type, device_index;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t offset_bytes;
} plain_tensor;

typedef struct DLManagedTensor {
    plain_tensor tensor;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
} legacy_tensor;

typedef struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    plain_tensor tensor;
} versioned_tensor;

static const uint8_t codes[WEFT_DTYPE_COUNT] = {
    [WEFT_F64] = CODE_FLOAT,   [WEFT_F32] = CODE_FLOAT,   [WEFT_S64] = CODE_INT,
    [WEFT_S32] = CODE_INT,     [WEFT_U8] = CODE_UINT,     [WEFT_BOOL] = CODE_BOOL,
    [WEFT_C64] = CODE_COMPLEX, [WEFT_C128] = CODE_COMPLEX};

/* ---- Importing ---- */

static const char *type_of(weft_vm *vm, const plain_tensor *tensor)
{
    for (weft_dtype type = 0; type < WEFT_DTYPE_COUNT && tensor->lanes == 1; type++)
        if (codes[type] == tensor->code && 8 * weft_dtype_size(type) == tensor->bits)
            return weft_dtype_name(type);
    WEFT_RAISE_HINT(vm, "convert it to f64, f32, s64, s32, u8, bool, c64 or c128",
                    weft_format(vm, "no array has the tensor's type (code %u, %u bits, %u lanes)",
                                tensor->code, tensor->bits, tensor->lanes));
}

static const char *device_of(weft_vm *vm, const plain_tensor *tensor)
{
    switch (tensor->device_type) {
    case ON_CPU:
    case ON_PINNED_HOST: return "cpu";
    case ON_CUDA:
    case ON_CUDA_MANAGED: return weft_format(vm, "cuda:%d", tensor->device_index);
    default:
        WEFT_RAISE(vm, "the tensor is neither on the CPU nor on CUDA; its device type is",
                   weft_fixnum(tensor->device_type));
    }
}

static weft_value take_plain(weft_vm *vm, const plain_tensor *tensor, weft_loan *loan)
{
    void *first = tensor->data ? (char *)tensor->data + tensor->offset_bytes : NULL;
    loan->layout = (weft_layout){first,        device_of(vm, tensor), type_of(vm, tensor),
                                 tensor->rank, tensor->shape,         tensor->strides};
    return weft_loan_take(vm, loan);
}

static weft_value take_legacy(weft_vm *vm, void *data)
{
    const legacy_tensor *managed = ((weft_loan *)data)->context;
    weft_host_need(vm, managed, "the tensor");
    return take_plain(vm, &managed->tensor, data);
}

static weft_value take_versioned(weft_vm *vm, void *data)
{
    const versioned_tensor *managed = ((weft_loan *)data)->context;
    weft_host_need(vm, managed, "the tensor");
    if (managed->major != MAJOR_VERSION)
        WEFT_RAISE(vm, "weft reads version 1 of DLPack, not", weft_fixnum(managed->major));
    weft_value array = take_plain(vm, &managed->tensor, data);
    if (!(managed->flags & FLAG_READ_ONLY))
        return array;
    weft_value copy = weft_array_copy(vm, array, weft_view_device(weft_array_view(vm, array)));
    weft_array_free(vm, array);
    return copy;
}

static void release_legacy(void *context)
{
    legacy_tensor *managed = context;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

static void release_versioned(void *context)
{
    versioned_tensor *managed = context;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

weft_value weft_from_legacy_dlpack(weft_vm *vm, legacy_tensor *tensor)
{
    weft_loan loan = {.release = release_legacy, .context = tensor};
    return weft_loan_make(vm, __func__, take_legacy, &loan, &loan);
}

weft_value weft_from_dlpack(weft_vm *vm, versioned_tensor *tensor)
{
    weft_loan loan = {.release = release_versioned, .context = tensor};
    return weft_loan_make(vm, __func__, take_versioned, &loan, &loan);
}

/* ---- Exporting ---- */

/* It holds references of its own, and nothing of the interpreter. */
typedef struct exported {
    legacy_tensor legacy;
    versioned_tensor versioned;
    weft_view view;
    weft_stream *consumer; /* NULL on the CPU */
} exported;

static void end_export(exported *self)
{
    /* A consumer lets go as soon as it has enqueued its work, which still needs the memory. */
    if (self->consumer)
        (void)weft_stream_touch(self->consumer, &self->view, WEFT_UPDATE);
    weft_buffer_release(self->view.buffer);
    weft_stream_release(self->consumer);
    free(self);
}

static void delete_legacy(legacy_tensor *tensor)
{
    end_export(tensor->manager);
}

static void delete_versioned(versioned_tensor *tensor)
{
    end_export(tensor->manager);
}

static plain_tensor describe(weft_view *view)
{
    const weft_device_info *info = weft_device_describe(weft_view_device(view));
    return (plain_tensor){.data = weft_view_count(view) > 0 ? weft_layout_of(view).data : NULL,
                          .device_type = info->traits.dlpack_type,
                          .device_index = info->index,
                          .rank = view->rank,
                          .code = codes[view->type],
                          .bits = (uint8_t)(8 * weft_dtype_size(view->type)),
                          .lanes = 1,
                          .shape = view->shape,
                          .strides = view->strides};
}

typedef struct export_request {
    weft_value array;
    void *stream;
    const void *place;
    exported *made;
} export_request;

static weft_value export_array(weft_vm *vm, void *data)
{
    export_request *request = data;
    const weft_view *view = weft_host_view(vm, request->array);
    weft_host_need(vm, request->place, "the place for the tensor");
    weft_device *device = weft_view_device(view);
    weft_stream *consumer =
        weft_is_host(device) ? NULL : weft_host_stream(vm, device, request->stream);
    WEFT_RUN(vm, consumer ? weft_stream_touch(consumer, view, WEFT_UPDATE)
                          : weft_view_wait(view, WEFT_UPDATE));
    exported *self = request->made = malloc(sizeof *self);
    if (!self)
        weft_throw(vm, vm->out_of_memory);
    self->view = *view;
    self->consumer = consumer;
    self->legacy = (legacy_tensor){describe(&self->view), self, delete_legacy};
    self->versioned = (versioned_tensor){.major = MAJOR_VERSION,
                                         .manager = self,
                                         .deleter = delete_versioned,
                                         .tensor = self->legacy.tensor};
    weft_buffer_retain(view->buffer);
    if (consumer)
        weft_stream_retain(consumer);
    return WEFT_VOID;
}

weft_status weft_to_dlpack(weft_vm *vm, weft_value array, void *stream, versioned_tensor **tensor)
{
    export_request request = {array, stream, tensor, NULL};
    weft_status status = WEFT_HOST_WAIT(vm, export_array, &request);
    if (status == WEFT_OK)
        *tensor = &request.made->versioned;
    return status;
}

weft_status weft_to_legacy_dlpack(weft_vm *vm, weft_value array, void *stream,
                                  legacy_tensor **tensor)
{
    export_request request = {array, stream, tensor, NULL};
    weft_status status = WEFT_HOST_WAIT(vm, export_array, &request);
    if (status == WEFT_OK)
        *tensor = &request.made->legacy;
    return status;
}
