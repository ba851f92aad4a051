/* spectrum.c: what gives every FFT library NumPy's conventions: scaling, real input, an input that
 * stays as it was, and the treatment of a half spectrum that no real signal has. */
#include "lib/algebra/algebra.h"

#include <math.h>

#define NOT_FINITE "the input holds a NaN or an infinity, or its transform overflows"
#define FAULT_SITES "fft: " NOT_FINITE

/* A fault record is eight ints, of which the first is the site. MIRROR gives the line of the
 * opposite frequencies. */
#define CHECK_SOURCE                                                                               \
    "#define CHECK(v) if (check && !isfinite(v)) atomicCAS(faults + 8 * slot, 0, 1)\n"             \
    "#define TURN(index, extent) (((extent) - (index)) % (extent) - (index))\n"                    \
    "#define MIRROR(i) (i + TURN(i % rows, rows) + TURN(i / rows % planes, planes) * rows)\n"      \
    "typedef struct __align__(2 * sizeof(real)) { real x, y; } pair;\n"

static bool is_complex(weft_dtype type)
{
    return type == WEFT_C64 || type == WEFT_C128;
}

/* The first element of a spectrum is the sum of the signal, so it alone need be checked. */
static weft_gpu_kernel finish_kernel = {
    .entry = "finish",
    .source = CHECK_SOURCE
    "KERNEL void finish(pair *a, s64 count, s64 step, real scale, int check, int *faults,\n"
    "                   int slot) {\n"
    "    EACH(i, count) {\n"
    "        pair v = a[i * step];\n"
    "        CHECK(v.x); CHECK(v.y);\n"
    "        v.x *= scale; v.y *= scale;\n"
    "        if (scale != 1) a[i * step] = v;\n"
    "    }\n"
    "}\n"};

static weft_gpu_kernel widen_kernel = {
    .entry = "widen",
    .source = CHECK_SOURCE "KERNEL void widen(pair *to, const real *from, s64 count) {\n"
                           "    EACH(i, count) { pair v = {from[i], 0}; to[i] = v; }\n"
                           "}\n"};

/* NumPy drops the part of a half spectrum that no real signal has, while cuFFT's result for it is
 * undefined. That part lies where the last index is 0 or half of the length. */
static weft_gpu_kernel prepare_kernel = {
    .entry = "prepare",
    .source = CHECK_SOURCE
    "KERNEL void prepare(pair *to, const pair *from, s64 count, s64 planes, s64 rows, s64 length,\n"
    "                    real scale, int check, int *faults, int slot) {\n"
    "    s64 width = length / 2 + 1;\n"
    "    EACH(i, count) {\n"
    "        pair v = from[i];\n"
    "        CHECK(v.x); CHECK(v.y);\n"
    "        s64 line = i / width, k = i - line * width;\n"
    "        if (k == 0 || 2 * k == length) {\n"
    "            pair w = from[MIRROR(line) * width + k];\n"
    "            v.x = v.x / 2 + w.x / 2; v.y = v.y / 2 - w.y / 2;\n"
    "        }\n"
    "        v.x *= scale; v.y *= scale;\n"
    "        to[i] = v;\n"
    "    }\n"
    "}\n"};

/* Element I of the whole complex signal or spectrum, scaled, from complex input, real input (whose
 * PARTS is 1) or a half spectrum (whose WIDTH is less than LENGTH). */
#define SPREAD_SOURCE                                                                              \
    CHECK_SOURCE                                                                                   \
    "#define SPREAD_PARAMETERS GLOBAL const real *from, s64 offset, int parts, s64 count, \\\n"    \
    "    s64 planes, s64 rows, s64 length, s64 width, real scale, int check\n"                     \
    "#define SPREAD(to, i) { \\\n"                                                                 \
    "    s64 place = i; \\\n"                                                                      \
    "    real sign = 1; \\\n"                                                                      \
    "    if (width < length) { \\\n"                                                               \
    "        s64 line = place / length, k = place - line * length; \\\n"                           \
    "        if (k >= width) { line = MIRROR(line); k = length - k; sign = -1; } \\\n"             \
    "        place = line * width + k; \\\n"                                                       \
    "    } \\\n"                                                                                   \
    "    GLOBAL const real *at = from + (offset + place) * parts; \\\n"                            \
    "    pair v = {at[0], parts == 2 ? sign * at[1] : 0}; \\\n"                                    \
    "    CHECK(v.x); CHECK(v.y); \\\n"                                                             \
    "    v.x *= scale; v.y *= scale; \\\n"                                                         \
    "    to = v; \\\n"                                                                             \
    "}\n"

/* For a library that only has complex transforms in place. */
static weft_gpu_kernel spread_kernel = {
    .entry = "spread",
    .source = SPREAD_SOURCE
    "KERNEL void spread(GLOBAL pair *to, SPREAD_PARAMETERS, GLOBAL int *faults, int slot) {\n"
    "    EACH(i, count) SPREAD(to[i], i)\n"
    "}\n"};

/* A whole small transform in one launch, where cuFFT and its check take two or more. Each block
 * does one of the batch, with a thread for each point, by Stockham's method: a stage joins RADIX
 * spectra of length DONE. The output has WAYS parts to an element, and KEPT elements to a line. */
enum { SMALL_POINTS = 1024, SMALL_BATCH = 128, SMALL_FACTOR = 31 };
static weft_gpu_kernel small_kernel = {
    .entry = "small_transform",
    .source = SPREAD_SOURCE
    "#define POINTS 1024\n"
    "#define LOOP(i, n) for (int i = THREAD; i < n; i += POINTS)\n"
    "#define QUOTIENT(i, reciprocal) (int)((i + 0.5f) * reciprocal)\n"
    "KERNEL void __launch_bounds__(POINTS) small_transform(GLOBAL real *to, SPREAD_PARAMETERS,\n"
    "    int ways, int kept, int direction, GLOBAL int *faults, int slot) {\n"
    "    SHARED pair data[2 * POINTS], roots[POINTS / 2 + 1];\n"
    "    int points = planes * rows * length, now = 0, stride = 1;\n"
    "    LOOP(i, points) SPREAD(data[i], BLOCK * points + i)\n"
    "    for (int axis = 0; stride < points; axis++) {\n"
    "        int n = axis == 0 ? length : axis == 1 ? rows : planes;\n"
    "        LOOP(t, n / 2 + 1) {\n"
    "            real turn = (real)(2 * t) / n;\n"
    "            pair root = {cospi(turn), direction * sinpi(turn)};\n"
    "            roots[t] = root;\n"
    "        }\n"
    "        BARRIER();\n"
    "        for (int done = 1, left = n; left > 1; now = POINTS - now) {\n"
    "            int radix = left % 4 ? 2 : 4;\n"
    "            while (left % radix) radix++;\n"
    "            left /= radix;\n"
    "            int inner = left * stride, joined = done * radix;\n"
    "            float per_inner = 1.0f / inner, per_joined = 1.0f / joined;\n"
    "            float per_done = 1.0f / done;\n"
    "            LOOP(i, points) {\n"
    "                int group = QUOTIENT(i, per_inner), outer = QUOTIENT(group, per_joined);\n"
    "                int k = group - outer * joined, low = k - QUOTIENT(k, per_done) * done;\n"
    "                int at = now + i + (low * radix - k) * inner;\n"
    "                pair sum = data[at];\n"
    "                for (int term = 1, t = 0; term < radix; term++) {\n"
    "                    t += k * left;\n"
    "                    t -= t >= n ? n : 0;\n"
    "                    pair v = data[at + term * inner], w = roots[min(t, n - t)];\n"
    "                    w.y = 2 * t > n ? -w.y : w.y;\n"
    "                    sum.x += fma(v.x, w.x, -v.y * w.y);\n"
    "                    sum.y += fma(v.x, w.y, v.y * w.x);\n"
    "                }\n"
    "                data[POINTS - now + i] = sum;\n"
    "            }\n"
    "            done = joined;\n"
    "            BARRIER();\n"
    "        }\n"
    "        stride *= n;\n"
    "    }\n"
    "    int total = planes * rows * kept;\n"
    "    LOOP(i, total) {\n"
    "        pair v = data[now + i + i / kept * ((int)length - kept)];\n"
    "        to[(BLOCK * total + i) * ways] = v.x;\n"
    "        if (ways == 2) to[(BLOCK * total + i) * 2 + 1] = v.y;\n"
    "    }\n"
    "}\n"};

typedef struct job {
    weft_stream *stream;
    weft_call_function *function;
    weft_fft_call call;
    int32_t check;
    union {
        float f32;
        double f64;
    } scale;
    weft_buffer *temporaries[3];
    int temporary_count;
} job;

/* A row-major temporary with the shape of LIKE. */
static weft_rt_status temporary(job *self, weft_dtype type, const weft_view *like, weft_view *out)
{
    WEFT_RT_TRY(weft_view_new(weft_stream_device(self->stream), self->stream, type, like->rank,
                              like->shape, out));
    self->temporaries[self->temporary_count++] = out->buffer;
    return WEFT_RT_OK;
}

static weft_rt_status copy_input(job *self)
{
    weft_view given = self->call.input;
    WEFT_RT_TRY(temporary(self, given.type, &given, &self->call.input));
    return weft_copy(self->stream, &self->call.input, &given);
}

static weft_rt_status run_library(job *self)
{
    weft_fft_call *call = &self->call;
    bool on_host = weft_kind_of(weft_stream_device(self->stream)) == WEFT_DEVICE_CPU;
    bool overwrites = call->kind == WEFT_FFT_HALF_TO_REAL && (!on_host || call->dimensions > 1);
    weft_operand operands[] = {
        {&call->input, overwrites ? WEFT_UPDATE : WEFT_READ}, {&call->output, WEFT_WRITE}, {0}};
    return weft_library_run(self->stream, "fft", self->function, &call->base, operands);
}

/* The first element of each transform, in a view of the same rank. */
static weft_view first_elements(const weft_fft_call *call)
{
    weft_view firsts = call->output;
    for (int axis = firsts.rank - call->dimensions; axis < firsts.rank; axis++)
        firsts.shape[axis] = 1;
    return firsts;
}

/* VIEW is complex, and its axes before AXIS have led to AT. */
static bool is_finite_from(const weft_view *view, const char *at, int axis)
{
    bool is_double = view->type == WEFT_C128, is_finite = true;
    int64_t count = axis < view->rank ? view->shape[axis] : 1;
    int64_t step = view->strides[axis] * (is_double ? 16 : 8);
    for (; count > 0 && is_finite; count--, at += step) {
        if (axis + 1 < view->rank)
            is_finite = is_finite_from(view, at, axis + 1);
        else if (is_double)
            is_finite = isfinite(((const double *)at)[0]) && isfinite(((const double *)at)[1]);
        else
            is_finite = isfinite(((const float *)at)[0]) && isfinite(((const float *)at)[1]);
    }
    return is_finite;
}

static weft_rt_status check_on_host(const job *self)
{
    const weft_view *output = &self->call.output;
    bool is_finite = true;
    if (is_complex(output->type)) {
        weft_view firsts = *output;
        firsts.rank -= self->call.dimensions;
        is_finite = is_finite_from(&firsts, weft_view_address(output), 0);
    } else {
        weft_view all = {output->buffer, 0, output->type, 2, {weft_view_count(output), 1}, {1, 1}};
        weft_matrix_summary summary;
        WEFT_RT_TRY(weft_matrix_summarize(self->stream, &all, false, &summary));
        is_finite = isfinite(summary.largest);
    }
    return is_finite ? WEFT_RT_OK : weft_rt_fail(WEFT_RT_BAD_ARGUMENT, NOT_FINITE);
}

static weft_rt_status compute_on_host(job *self)
{
    if (self->call.kind == WEFT_FFT_COMPLEX && !is_complex(self->call.input.type))
        self->call.kind = WEFT_FFT_REAL_TO_FULL;
    if (self->call.kind == WEFT_FFT_HALF_TO_REAL && self->call.dimensions > 1)
        WEFT_RT_TRY(copy_input(self));
    WEFT_RT_TRY(run_library(self));
    return self->check ? check_on_host(self) : WEFT_RT_OK;
}

static weft_argument scale_argument(const job *self)
{
    weft_dtype type = self->call.input.type;
    size_t bytes = type == WEFT_F64 || type == WEFT_C128 ? sizeof(double) : sizeof(float);
    return (weft_argument){.value = &self->scale, .value_bytes = bytes};
}

static weft_rt_status widen_input(job *self)
{
    weft_view real = self->call.input;
    int64_t count = weft_view_count(&real);
    WEFT_RT_TRY(temporary(self, self->call.output.type, &real, &self->call.input));
    weft_argument arguments[] = {weft_argument_view(&self->call.input, WEFT_WRITE),
                                 weft_argument_view(&real, WEFT_READ), WEFT_ARGUMENT_VALUE(count)};
    return weft_gpu_kernel_launch(self->stream, &widen_kernel, real.type, count,
                                  &WEFT_LAUNCH_OF(arguments));
}

/* The length of the transformed axis that lies BACK places before the last; 1 if there is none. */
static int64_t signal_length(const weft_fft_call *call, int back)
{
    const weft_view *signal = call->kind == WEFT_FFT_HALF_TO_REAL ? &call->output : &call->input;
    return back < call->dimensions ? signal->shape[signal->rank - 1 - back] : 1;
}

static weft_rt_status prepare_half_spectrum(job *self)
{
    weft_view given = self->call.input;
    int64_t count = weft_view_count(&given), length = signal_length(&self->call, 0);
    int64_t rows = signal_length(&self->call, 1), planes = signal_length(&self->call, 2);
    WEFT_RT_TRY(temporary(self, given.type, &given, &self->call.input));
    weft_argument arguments[] = {weft_argument_view(&self->call.input, WEFT_WRITE),
                                 weft_argument_view(&given, WEFT_READ),
                                 WEFT_ARGUMENT_VALUE(count),
                                 WEFT_ARGUMENT_VALUE(planes),
                                 WEFT_ARGUMENT_VALUE(rows),
                                 WEFT_ARGUMENT_VALUE(length),
                                 scale_argument(self),
                                 WEFT_ARGUMENT_VALUE(self->check)};
    weft_launch launch = WEFT_LAUNCH_OF(arguments);
    launch.fault_sites = FAULT_SITES;
    return weft_gpu_kernel_launch(self->stream, &prepare_kernel, given.type, count, &launch);
}

/* The output has no gaps, though its axes may be in any order. */
static weft_rt_status finish_spectrum(job *self)
{
    const weft_view *output = &self->call.output;
    weft_view firsts = first_elements(&self->call);
    int64_t count = weft_view_count(self->call.scale == 1 ? &firsts : output);
    int64_t step =
        self->call.scale == 1 ? weft_fft_layout_of(output, self->call.dimensions).distance : 1;
    weft_argument arguments[] = {weft_argument_view(output, WEFT_UPDATE),
                                 WEFT_ARGUMENT_VALUE(count), WEFT_ARGUMENT_VALUE(step),
                                 scale_argument(self), WEFT_ARGUMENT_VALUE(self->check)};
    weft_launch launch = WEFT_LAUNCH_OF(arguments);
    launch.fault_sites = FAULT_SITES;
    return weft_gpu_kernel_launch(self->stream, &finish_kernel, output->type, count, &launch);
}

static bool suits_cufft(const weft_view *view, int dimensions)
{
    weft_fft_layout layout = weft_fft_layout_of(view, dimensions);
    /* It reads real numbers in aligned pairs. */
    return layout.stride > 0 && layout.distance > 0 &&
           (is_complex(view->type) || view->offset % 2 == 0);
}

static weft_rt_status compute_on_cuda(job *self)
{
    weft_fft_call *call = &self->call;
    bool is_widened = call->kind == WEFT_FFT_COMPLEX && !is_complex(call->input.type);
    if (is_widened || call->kind == WEFT_FFT_HALF_TO_REAL
            ? !weft_view_is_contiguous(&call->input)
            : !suits_cufft(&call->input, call->dimensions))
        WEFT_RT_TRY(copy_input(self));
    if (call->kind == WEFT_FFT_HALF_TO_REAL)
        WEFT_RT_TRY(prepare_half_spectrum(self));
    else if (is_widened)
        WEFT_RT_TRY(widen_input(self));
    weft_view wanted = call->output;
    bool is_direct = suits_cufft(&wanted, call->dimensions);
    if (!is_direct)
        WEFT_RT_TRY(temporary(self, wanted.type, &wanted, &call->output));
    WEFT_RT_TRY(run_library(self));
    if (call->kind != WEFT_FFT_HALF_TO_REAL && (self->check || call->scale != 1))
        WEFT_RT_TRY(finish_spectrum(self));
    return is_direct ? WEFT_RT_OK : weft_copy(self->stream, &wanted, &call->output);
}

/* Launch KERNEL, which writes TO from the spread input, on THREADS threads.
 * SETTINGS are its further arguments. */
static weft_rt_status spread_input(job *self, weft_gpu_kernel *kernel, const weft_view *to,
                                   int64_t threads, const int32_t *settings, int setting_count)
{
    enum { MAX_SETTINGS = 3 };
    const weft_view *input = &self->call.input;
    int32_t parts = is_complex(input->type) ? 2 : 1;
    int64_t count = weft_view_count(to), width = input->shape[input->rank - 1];
    int64_t planes = signal_length(&self->call, 2), rows = signal_length(&self->call, 1);
    int64_t length = signal_length(&self->call, 0);
    weft_argument arguments[] = {weft_argument_buffer(to, WEFT_WRITE),
                                 weft_argument_buffer(input, WEFT_READ),
                                 WEFT_ARGUMENT_VALUE(input->offset),
                                 WEFT_ARGUMENT_VALUE(parts),
                                 WEFT_ARGUMENT_VALUE(count),
                                 WEFT_ARGUMENT_VALUE(planes),
                                 WEFT_ARGUMENT_VALUE(rows),
                                 WEFT_ARGUMENT_VALUE(length),
                                 WEFT_ARGUMENT_VALUE(width),
                                 scale_argument(self),
                                 WEFT_ARGUMENT_VALUE(self->check),
                                 {.value = NULL},
                                 {.value = NULL},
                                 {.value = NULL}};
    weft_launch launch = WEFT_LAUNCH_OF(arguments);
    launch.argument_count -= MAX_SETTINGS;
    if (kernel == &small_kernel)
        launch.block[0] = (uint32_t)(planes * rows * length);
    for (int i = 0; i < setting_count; i++)
        arguments[launch.argument_count++] =
            (weft_argument){.value = &settings[i], .value_bytes = sizeof settings[i]};
    launch.fault_sites = FAULT_SITES;
    return weft_gpu_kernel_launch(self->stream, kernel, to->type, threads, &launch);
}

bool weft_spectrum_is_small(const weft_device *device, const int64_t *lengths, int dimensions,
                            int64_t batch)
{
    int64_t points = 1;
    for (int i = 0; i < dimensions && points <= SMALL_POINTS; i++)
        points *= lengths[i] <= SMALL_POINTS ? lengths[i] : SMALL_POINTS + 1;
    if (weft_kind_of(device) != WEFT_DEVICE_CUDA || points > SMALL_POINTS || batch > SMALL_BATCH)
        return false;
    int rest = (int)points;
    for (int factor = 2; factor <= SMALL_FACTOR && rest > 1; factor++)
        while (rest % factor == 0)
            rest /= factor;
    return rest == 1;
}

static weft_rt_status compute_small(job *self)
{
    weft_fft_call *call = &self->call;
    if (!weft_view_is_contiguous(&call->input))
        WEFT_RT_TRY(copy_input(self));
    weft_view wanted = call->output, work = wanted, firsts = first_elements(call);
    if (!weft_view_is_contiguous(&wanted))
        WEFT_RT_TRY(temporary(self, wanted.type, &wanted, &work));
    int32_t settings[] = {is_complex(work.type) ? 2 : 1, (int32_t)work.shape[work.rank - 1],
                          call->inverse ? 1 : -1};
    WEFT_RT_TRY(spread_input(self, &small_kernel, &work,
                             weft_view_count(&firsts) * signal_length(call, 0) *
                                 signal_length(call, 1) * signal_length(call, 2),
                             settings, 3));
    return work.buffer == wanted.buffer ? WEFT_RT_OK : weft_copy(self->stream, &wanted, &work);
}

/* A real result is the real part of the complex one, which drops just what NumPy drops. */
static weft_rt_status compute_on_opencl(job *self)
{
    weft_fft_call *call = &self->call;
    if (!weft_view_is_contiguous(&call->input))
        WEFT_RT_TRY(copy_input(self));
    weft_view wanted = call->output, work = wanted;
    bool is_real = call->kind == WEFT_FFT_HALF_TO_REAL;
    if (call->kind != WEFT_FFT_COMPLEX || !weft_view_is_contiguous(&wanted))
        WEFT_RT_TRY(temporary(self, is_real ? call->input.type : wanted.type,
                              is_real ? &wanted : &call->input, &work));
    WEFT_RT_TRY(spread_input(self, &spread_kernel, &work, weft_view_count(&work), NULL, 0));
    call->kind = WEFT_FFT_COMPLEX;
    call->input = call->output = work;
    WEFT_RT_TRY(weft_library_run(self->stream, "fft", self->function, &call->base,
                                 (weft_operand[]){{&work, WEFT_UPDATE}, {0}}));
    if (work.buffer == wanted.buffer)
        return WEFT_RT_OK;
    work.type = wanted.type;
    for (int axis = 0; axis < work.rank; axis++) {
        work.shape[axis] = wanted.shape[axis];
        work.strides[axis] *= is_real ? 2 : 1;
    }
    return weft_copy(self->stream, &wanted, &work);
}

weft_rt_status weft_spectrum_compute(weft_stream *stream, weft_call_function *function,
                                     weft_fft_call call, bool check_finite)
{
    job self = {.stream = stream, .function = function, .call = call, .check = check_finite};
    if (call.input.type == WEFT_F64 || call.input.type == WEFT_C128)
        self.scale.f64 = call.scale;
    else
        self.scale.f32 = (float)call.scale;
    static weft_rt_status (*const methods[])(job *) = {[WEFT_DEVICE_CPU] = compute_on_host,
                                                       [WEFT_DEVICE_CUDA] = compute_on_cuda,
                                                       [WEFT_DEVICE_OPENCL] = compute_on_opencl};
    weft_rt_status status =
        function ? methods[weft_kind_of(weft_stream_device(stream))](&self) : compute_small(&self);
    for (int i = 0; i < self.temporary_count; i++)
        weft_buffer_release(self.temporaries[i]);
    return status;
}
