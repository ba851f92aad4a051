/* fft.c: the four Fourier transforms and their options.
 *
 * Host operands stay on the host: sending them to a GPU and back takes about as long. */
#include "builtins/array/array.h"
#include "lib/algebra/algebra.h"

#include <math.h>

enum { MAX_DIMENSIONS = 3 };
enum { AXES, SHAPE, NORM, CHECK_FINITE, OPTION_COUNT };

typedef struct request {
    weft_fft_kind kind;
    bool inverse, check_finite;
    double scale;
    int dimensions;
    int axes[MAX_DIMENSIONS];
    int64_t lengths[MAX_DIMENSIONS]; /* of the signal */
} request;

/* VALUE is a list, or one item. Gives the count. */
static int items_of(weft_vm *vm, weft_value value, weft_value items[MAX_DIMENSIONS])
{
    if (weft_is_fixnum(value)) {
        items[0] = value;
        return 1;
    }
    ptrdiff_t count = weft_list_length(value);
    if (count < 1 || count > MAX_DIMENSIONS)
        WEFT_RAISE(vm, "axes and shape are an integer or a list of one to three", value);
    for (int i = 0; i < count; i++, value = weft_cdr(value))
        items[i] = weft_car(value);
    return (int)count;
}

static void choose_axes(weft_vm *vm, request *self, const weft_view *input,
                        const weft_value *options)
{
    weft_value items[MAX_DIMENSIONS];
    if (options[AXES] != WEFT_UNBOUND) {
        self->dimensions = items_of(vm, options[AXES], items);
    } else {
        self->dimensions = options[SHAPE] == WEFT_UNBOUND ? 1 : items_of(vm, options[SHAPE], items);
        for (int i = 0; i < self->dimensions; i++)
            items[i] = weft_fixnum(i - self->dimensions);
    }
    for (int i = 0; i < self->dimensions; i++) {
        self->axes[i] = weft_to_axis(vm, items[i], input->rank);
        for (int earlier = 0; earlier < i; earlier++)
            if (self->axes[earlier] == self->axes[i])
                WEFT_RAISE(vm, "an axis is given twice", options[AXES]);
    }
}

static void choose_lengths(weft_vm *vm, request *self, weft_value array, weft_value shape)
{
    weft_value items[MAX_DIMENSIONS];
    if (shape != WEFT_UNBOUND && items_of(vm, shape, items) != self->dimensions)
        WEFT_RAISE(vm, "shape must have one length for each of the axes", shape);
    for (int i = 0; i < self->dimensions; i++) {
        int64_t length = weft_array_of(array)->view.shape[self->axes[i]];
        if (shape != WEFT_UNBOUND)
            length = weft_is_fixnum(items[i]) ? weft_fixnum_value(items[i]) : 0;
        else if (self->kind == WEFT_FFT_HALF_TO_REAL && i == self->dimensions - 1)
            length = 2 * (length - 1);
        if (length < 1)
            WEFT_RAISE(vm, "the length of a transform must be a positive integer",
                       shape == WEFT_UNBOUND ? array : shape);
        self->lengths[i] = length;
    }
}

static double scale_of(weft_vm *vm, const request *self, weft_value norm)
{
    const char *name = norm == WEFT_UNBOUND               ? "backward"
                       : weft_has_type(norm, WEFT_SYMBOL) ? weft_symbol_name(norm)
                                                          : "";
    double count = 1;
    for (int i = 0; i < self->dimensions; i++)
        count *= (double)self->lengths[i];
    if (strcmp(name, "ortho") == 0)
        return 1 / sqrt(count);
    if (strcmp(name, "backward") != 0 && strcmp(name, "forward") != 0)
        WEFT_RAISE(vm, "norm must be backward, ortho or forward", norm);
    return (strcmp(name, "backward") == 0) == self->inverse ? 1 / count : 1;
}

/* The shape of VIEW with the lengths of the transform, the last of them halved if IS_HALF. */
static void shape_for(const request *self, const weft_view *view, bool is_half, int64_t *shape)
{
    memcpy(shape, view->shape, sizeof view->shape);
    for (int i = 0; i < self->dimensions; i++)
        shape[self->axes[i]] = self->lengths[i];
    if (is_half)
        shape[self->axes[self->dimensions - 1]] = self->lengths[self->dimensions - 1] / 2 + 1;
}

/* VIEW with the transformed axes last. */
static weft_view axes_last(const request *self, const weft_view *view)
{
    weft_view moved = *view;
    int batch_axes = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        int place = -1;
        for (int i = 0; i < self->dimensions; i++)
            place = self->axes[i] == axis ? view->rank - self->dimensions + i : place;
        place = place < 0 ? batch_axes++ : place;
        moved.shape[place] = view->shape[axis];
        moved.strides[place] = view->strides[axis];
    }
    return moved;
}

/* ARRAY on DEVICE, cut or padded with zeros to SHAPE. *VIEW is the part to read. */
static weft_value fitted(weft_vm *vm, weft_value array, weft_device *device, const int64_t *shape,
                         weft_view *view)
{
    *view = *weft_array_view(vm, array);
    bool is_padded = false;
    for (int axis = 0; axis < view->rank; axis++) {
        is_padded |= shape[axis] > view->shape[axis];
        view->shape[axis] = shape[axis] < view->shape[axis] ? shape[axis] : view->shape[axis];
    }
    if (!is_padded && weft_view_device(view) == device)
        return array;
    weft_value copy = weft_array_new(vm, device, view->type, view->rank, shape);
    weft_view whole = weft_array_of(copy)->view, part = whole;
    memcpy(part.shape, view->shape, sizeof part.shape);
    if (is_padded)
        WEFT_RUN(vm,
                 weft_fill(weft_current_stream(vm, device), &whole, &(weft_element){.c128 = {0}}));
    WEFT_RUN(vm, weft_copy(weft_chosen_stream(vm), &part, view));
    WEFT_KEEP(array);
    *view = whole;
    return copy;
}

static weft_dtype input_type(weft_vm *vm, const request *self, const weft_value *argv)
{
    weft_dtype type = weft_arg_array(vm, argv, 0)->type;
    bool is_complex = weft_dtype_is_complex(type);
    if (is_complex && self->kind == WEFT_FFT_REAL_TO_HALF)
        weft_raise_type(vm, argv, 0, "a real array");
    if (!is_complex && type != WEFT_F32)
        type = WEFT_F64;
    return self->kind == WEFT_FFT_HALF_TO_REAL ? weft_promote(type, WEFT_C64) : type;
}

static weft_dtype output_type(const request *self, weft_dtype input)
{
    if (self->kind != WEFT_FFT_HALF_TO_REAL)
        return weft_promote(input, WEFT_C64);
    return input == WEFT_C64 ? WEFT_F32 : WEFT_F64;
}

static bool is_small(const request *self, const weft_view *given)
{
    weft_view firsts = *given;
    for (int i = 0; i < self->dimensions; i++)
        firsts.shape[self->axes[i]] = 1;
    return weft_spectrum_is_small(weft_view_device(given), self->lengths, self->dimensions,
                                  weft_view_count(&firsts));
}

/* Whether the transform of GIVEN is worth trying on the GPU that holds it. */
static bool suits_gpu(const request *self, const weft_view *given)
{
    /* VkFFT compiles a kernel for each plan, which takes longer than many small round trips. */
    enum { SMALLEST_ON_OPENCL = 32768 };
    weft_device_kind kind = weft_kind_of(weft_view_device(given));
    /* Not every release of it accepts an axis of length 1. */
    for (int i = 0; i < self->dimensions; i++)
        if (self->lengths[i] == 1 && kind == WEFT_DEVICE_OPENCL)
            return false;
    return kind == WEFT_DEVICE_CUDA ||
           (kind == WEFT_DEVICE_OPENCL && weft_view_count(given) >= SMALLEST_ON_OPENCL);
}

static weft_rt_status compute_unless_declined(weft_stream *stream, weft_call_function *function,
                                              const request *self, weft_fft_call call,
                                              bool *is_declined)
{
    weft_rt_status status = weft_spectrum_compute(stream, function, call, self->check_finite);
    *is_declined = status == WEFT_RT_UNSUPPORTED && !weft_is_host(weft_stream_device(stream));
    return *is_declined ? WEFT_RT_OK : status;
}

/* The transform of ARRAY, on DEVICE; #f if the library of a GPU declines it. */
static weft_value transform_on(weft_vm *vm, const request *self, weft_value array,
                               weft_device *device, weft_call_function *function)
{
    int64_t shape[WEFT_MAX_RANK];
    weft_view view = *weft_array_view(vm, array);
    shape_for(self, &view, self->kind == WEFT_FFT_HALF_TO_REAL, shape);
    weft_value input = fitted(vm, array, device, shape, &view);
    shape_for(self, &view, self->kind == WEFT_FFT_REAL_TO_HALF, shape);
    weft_value output = weft_array_new(vm, device, output_type(self, view.type), view.rank, shape);
    weft_fft_call call = {.kind = self->kind,
                          .inverse = self->inverse,
                          .dimensions = self->dimensions,
                          .scale = self->scale,
                          .input = axes_last(self, &view),
                          .output = axes_last(self, &weft_array_of(output)->view)};
    bool is_declined = false;
    if (weft_view_count(&call.output) > 0)
        WEFT_RUN(vm,
                 compute_unless_declined(weft_current_stream(vm, device), function, self, call,
                                         &is_declined),
                 array);
    weft_array_discard(vm, input, array);
    WEFT_KEEP(array);
    return is_declined ? WEFT_FALSE : output;
}

static weft_value transform_anywhere(weft_vm *vm, const request *self, weft_value array)
{
    const weft_view *given = weft_array_view(vm, array);
    weft_device *home = weft_view_device(given), *host = weft_device_cpu();
    if (is_small(self, given))
        return transform_on(vm, self, array, home, NULL);
    weft_call_function *function = NULL;
    if (suits_gpu(self, given) &&
        weft_library_find(home, WEFT_TOPIC_FFT, &function) == WEFT_RT_OK) {
        weft_value result = transform_on(vm, self, array, home, function);
        if (result != WEFT_FALSE)
            return result;
    }
    WEFT_RUN(vm, weft_library_find(host, WEFT_TOPIC_FFT, &function));
    return weft_array_move(vm, transform_on(vm, self, array, host, function), home);
}

static weft_value transform(weft_vm *vm, int argc, const weft_value *argv, request self)
{
    static const char *const names[] = {"axes", "shape", "norm", "check-finite", NULL};
    weft_value options[OPTION_COUNT];
    const weft_view *given = weft_arg_array(vm, argv, 0);
    weft_arg_options(vm, argc, argv, 1, names, options);
    if (given->rank == 0)
        weft_raise_type(vm, argv, 0, "an array with at least one axis");
    choose_axes(vm, &self, given, options);
    choose_lengths(vm, &self, argv[0], options[SHAPE]);
    self.scale = scale_of(vm, &self, options[NORM]);
    self.check_finite = options[CHECK_FINITE] != WEFT_FALSE;
    weft_value array = weft_array_widen(vm, argv[0], input_type(vm, &self, argv));
    weft_value result = transform_anywhere(vm, &self, array);
    weft_array_discard(vm, array, argv[0]);
    return weft_array_result(vm, result);
}

WEFT_PRIMITIVE(
    fft, "fft", "a option ...", 1, WEFT_MANY,
    "Return the discrete Fourier transform of A, with NumPy's conventions. Options:\n"
    "'axes, one to three axes (the last by default; the others are a batch);\n"
    "'shape, the lengths to which they are cut or padded with zeros;\n"
    "'norm, which is backward (the default: only the inverse divides), ortho or forward;\n"
    "'check-finite #f, to let a NaN or an infinity through instead of raising an error.")
{
    return transform(vm, argc, argv, (request){.kind = WEFT_FFT_COMPLEX});
}

WEFT_PRIMITIVE(inverse_fft, "inverse-fft", "a option ...", 1, WEFT_MANY,
               "Return the inverse discrete Fourier transform of A. The options are those of fft.")
{
    return transform(vm, argc, argv, (request){.kind = WEFT_FFT_COMPLEX, .inverse = true});
}

WEFT_PRIMITIVE(real_fft, "real-fft", "a option ...", 1, WEFT_MANY,
               "Return the Fourier transform of the real array A without its redundant half: the\n"
               "last transformed axis, of length n, gets n/2 + 1 elements. The options are those\n"
               "of fft.")
{
    return transform(vm, argc, argv, (request){.kind = WEFT_FFT_REAL_TO_HALF});
}

WEFT_PRIMITIVE(
    inverse_real_fft, "inverse-real-fft", "a option ...", 1, WEFT_MANY,
    "Return the real array of which A is the real-fft. The last transformed axis gets an\n"
    "even length unless 'shape gives the lengths of the result. The other options are\n"
    "those of fft.")
{
    return transform(vm, argc, argv, (request){.kind = WEFT_FFT_HALF_TO_REAL, .inverse = true});
}
