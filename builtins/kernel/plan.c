/* plan.c: an interpreter's plans, and the kernels that each has for its devices and layouts. */
#include "builtins/kernel/kernel.h"
#include "lib/kernels/prebuilt.h"
#include "src/library.h"
#include "src/number.h"
#include "src/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

/* Plans under one key differ in their guards. Past this many, the least recently used is dropped.
 */
enum { MOST_PLANS_FOR_A_KEY = 256 };

typedef struct kernel_state {
    weft_table plans; /* key -> the handle of the first */
    weft_value recording;
} kernel_state;

static void open_state(weft_vm *vm, void *state)
{
    (void)vm;
    ((kernel_state *)state)->recording = WEFT_FALSE;
}

static const weft_module kernel_module = {.state_bytes = sizeof(kernel_state), .open = open_state};
static const weft_foreign_class plan_class = {.name = "kernel-plan"};

static kernel_state *state_of(weft_vm *vm)
{
    return weft_module_state(vm, &kernel_module);
}

static weft_plan *plan_of(weft_value handle)
{
    return handle == WEFT_UNBOUND ? NULL : (weft_plan *)WEFT_AS(weft_foreign, handle)->extra;
}

weft_value *weft_kernel_recording(weft_vm *vm)
{
    return &state_of(vm)->recording;
}

static void put_first(weft_vm *vm, int64_t key, weft_plan *plan)
{
    weft_table *plans = &state_of(vm)->plans;
    plan->next = plan_of(weft_table_get(plans, weft_fixnum(key)));
    weft_table_put(vm, plans, weft_fixnum(key), plan->handle);
}

weft_plan *weft_plan_find(weft_vm *vm, int64_t key, int64_t signature, weft_kernel_call *call)
{
    weft_plan *previous = NULL;
    weft_plan *plan = plan_of(weft_table_get(&state_of(vm)->plans, weft_fixnum(key)));
    for (int seen = 1; plan; previous = plan, plan = plan->next, seen++) {
        if (seen == MOST_PLANS_FOR_A_KEY)
            plan->next = NULL;
        if (plan->signature != signature || !weft_guards_pass(vm, &plan->guards, call))
            continue;
        if (previous) {
            previous->next = plan->next;
            put_first(vm, key, plan);
        }
        return plan;
    }
    return NULL;
}

const char *weft_plan_sites(weft_vm *vm, weft_plan *plan)
{
    if (plan->sites == WEFT_NIL)
        return NULL;
    weft_position caller = plan->sites_follow_caller ? weft_current_position(vm) : WEFT_NO_POSITION;
    if (plan->sites_text && caller == plan->sites_caller)
        return plan->sites_text;
    const char *text = "";
    for (weft_value rest = plan->sites; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        weft_value position = weft_car(weft_car(rest));
        char *place = weft_format(
            vm, "%s", weft_position_text(vm, position == WEFT_FALSE ? caller : position));
        for (char *at = strchr(place, '\n'); at; at = strchr(at, '\n'))
            *at = ' ';
        text = weft_format(vm, "%s%s%s%s\n", text, place, *place ? ": " : "",
                           weft_string_to_utf8(vm, weft_cdr(weft_car(rest)), NULL));
    }
    plan->sites_caller = caller;
    plan->sites_text = weft_rt_intern(text);
    if (!plan->sites_text)
        weft_throw(vm, vm->out_of_memory);
    return plan->sites_text;
}

static void copy_sites(weft_vm *vm, weft_plan *plan, const weft_value *argv, int index)
{
    weft_list_builder sites = {WEFT_NIL, WEFT_NIL};
    weft_arg_list(vm, argv, index);
    for (weft_value rest = argv[index]; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        weft_value site = weft_arg_pair(vm, &weft_car(rest), 0);
        weft_value message = weft_arg_string(vm, &weft_cdr(site), 0);
        bool located = weft_is_fixnum(weft_car(site)) && weft_car(site) != WEFT_NO_POSITION;
        plan->sites_follow_caller |= !located;
        weft_list_append(vm, &sites, weft_cons(vm, located ? weft_car(site) : WEFT_FALSE, message));
    }
    plan->sites = sites.head;
}

static int arg_short_list(weft_vm *vm, const weft_value *argv, int index, size_t most)
{
    size_t length = weft_arg_list(vm, argv, index);
    if (length > most)
        WEFT_RAISE(vm, "the list is too long", argv[index]);
    return (int)length;
}

WEFT_PRIMITIVE(kernel_plan, "%kernel-plan!",
               "key signature program steps outputs accumulator-bytes sites cost width loops? "
               "commutative? polls? endless?",
               13, 13, "Add a plan. OUTPUTS is #f for a procedure outside the subset.")
{
    int64_t key = (int64_t)weft_arg_size(vm, argv, 0);
    weft_value handle = weft_foreign_new(vm, &plan_class, sizeof(weft_plan));
    weft_plan *plan = plan_of(handle);
    plan->handle = handle;
    plan->signature = (int64_t)weft_arg_size(vm, argv, 1);
    plan->program = argv[2];
    /* The low byte of a signature is the number of roots. */
    weft_guards_parse(vm, &plan->guards, (int)(plan->signature & 0xff), argv[3]);
    plan->refused = argv[4] == WEFT_FALSE;
    plan->output_count = plan->refused ? 0 : arg_short_list(vm, argv, 4, WEFT_MOST_OUTPUTS);
    weft_value rest = argv[4];
    for (int i = 0; i < plan->output_count; i++, rest = weft_cdr(rest))
        plan->outputs[i] = weft_to_dtype(vm, weft_car(rest), WEFT_F64);
    plan->accumulator_count = arg_short_list(vm, argv, 5, WEFT_MOST_ACCUMULATORS);
    rest = argv[5];
    for (int i = 0; i < plan->accumulator_count; i++, rest = weft_cdr(rest))
        plan->accumulator_bytes[i] = (uint8_t)weft_arg_between(vm, &weft_car(rest), 0, 1, 8);
    copy_sites(vm, plan, argv, 6);
    plan->cost = (int)weft_arg_between(vm, argv, 7, 1, INT32_MAX);
    plan->width = (int)weft_arg_between(vm, argv, 8, 1, 32);
    plan->loops = argv[9] != WEFT_FALSE;
    plan->commutative = argv[10] != WEFT_FALSE;
    plan->polls = argv[11] != WEFT_FALSE;
    plan->endless = argv[12] != WEFT_FALSE;
    put_first(vm, key, plan);
    return WEFT_VOID;
}

/* Prebuilt kernels are found by a hash of their body. Only weft's own texts are among them. */

static const char *prebuilt_key(weft_vm *vm, const char *body)
{
    uint64_t hash = 0xcbf29ce484222325u;
    size_t length = 0;
    for (; body[length]; length++)
        hash = (hash ^ (uint8_t)body[length]) * 0x100000001b3u;
    return weft_format(vm, "%016" PRIx64 "_%zx", hash, length);
}

WEFT_PRIMITIVE(kernel_key, "%kernel-key", "body", 1, 1,
               "Return the name under which a CPU kernel with this text is prebuilt.")
{
    return weft_string_from_c(vm, prebuilt_key(vm, weft_arg_text(vm, argv, 0)));
}

/* Without the plugin, or on a processor that it was not built for, everything is compiled. */
static void register_prebuilt(void)
{
    const void *table = NULL;
    if (weft_plugin_load("kernels", &table) != WEFT_RT_OK)
        return;
    for (const weft_prebuilt_group *group = table; group->count > 0; group++)
        weft_kernel_register(group->kernels, group->count);
}

static weft_kernel *compile(weft_vm *vm, weft_device *device, const char *entry,
                            const char *preamble, const char *body)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    weft_kernel *kernel = NULL;
    if (weft_is_host(device)) {
        pthread_once(&once, register_prebuilt);
        kernel = weft_kernel_find(prebuilt_key(vm, body));
    }
    if (kernel)
        return kernel;
    const char *source = weft_format(vm, "%s%s", preamble, body);
    weft_rt_status status = weft_kernel_compile(device, source, entry, NULL, &kernel);
    if (status != WEFT_RT_OK && !(status == WEFT_RT_UNAVAILABLE && weft_is_host(device)))
        weft_raise_runtime(vm, status, 0, NULL);
    return kernel;
}

WEFT_PRIMITIVE(kernel_install, "%kernel-install!", "plan device code entry preamble body", 6, 6,
               "Give PLAN a kernel for DEVICE and the layout CODE. Return #f without a C compiler.")
{
    if (!weft_is_foreign(argv[0], &plan_class))
        weft_raise_type(vm, argv, 0, "a plan");
    weft_plan *plan = plan_of(argv[0]);
    weft_variant *variant = weft_allocate(vm, sizeof *variant);
    variant->device = weft_to_device(vm, argv[1]);
    variant->code = (int64_t)weft_arg_size(vm, argv, 2);
    variant->kernel = compile(vm, variant->device, weft_arg_text(vm, argv, 3),
                              weft_arg_text(vm, argv, 4), weft_arg_text(vm, argv, 5));
    variant->next = plan->variants;
    plan->variants = variant;
    return weft_boolean(variant->kernel);
}

/* Misses */

static weft_value reduced_axes(weft_vm *vm, const weft_kernel_call *call)
{
    weft_value axes = WEFT_NIL;
    for (int axis = call->rank; axis-- > 0;)
        if (call->reduced >> axis & 1)
            axes = weft_cons(vm, weft_fixnum(axis), axes);
    return axes;
}

static weft_value describe_miss(weft_vm *vm, const weft_kernel_call *call, int64_t key,
                                int64_t signature, weft_value code, weft_value layout)
{
    const weft_plan *plan = call->plan;
    return WEFT_LIST(vm, plan ? plan->handle : WEFT_FALSE, plan ? plan->program : WEFT_FALSE,
                     plan ? weft_device_value(vm, call->device) : WEFT_FALSE,
                     weft_boolean(plan && weft_device_describe(call->device)->has_f64),
                     weft_shape_value(vm, call->rank, call->shape), reduced_axes(vm, call),
                     weft_fixnum(key), weft_fixnum(signature), code, layout);
}

weft_value weft_plan_miss(weft_vm *vm, const weft_kernel_call *call, int64_t key, int64_t signature)
{
    return describe_miss(vm, call, key, signature, WEFT_FALSE, WEFT_FALSE);
}

/* The arguments of make-layout. */
static weft_value describe_layout(weft_vm *vm, const weft_kernel_call *call,
                                  const weft_kernel_layout *layout)
{
    static const char *const forms[] = {"strided", "packed", "tiled", "scan", "chained", "short"};
    const weft_space *space = layout->space;
    weft_value axes = WEFT_NIL;
    for (int axis = space ? space->rank : 0; axis-- > 0;)
        axes = weft_cons(vm, weft_fixnum(space->origin[axis]), axes);
    return WEFT_LIST(vm, weft_intern(vm, forms[layout->form]), weft_fixnum(space ? space->kept : 0),
                     axes, weft_boolean(layout->wide), weft_boolean(call->aliased),
                     weft_boolean(layout->aligned), weft_boolean(call->watched),
                     layout->step == WEFT_STEP_POSITION ? weft_intern(vm, "position")
                                                        : weft_fixnum(layout->step));
}

static int64_t layout_code(const weft_kernel_call *call, const weft_kernel_layout *layout)
{
    int64_t code = layout->step | call->aliased << 4 | layout->wide << 5 | (int)layout->form << 6;
    if (layout->space)
        code |= layout->space->rank << 9 | layout->space->kept << 13 | layout->aligned << 17 |
                call->watched << 18 | (int)(call->indexed ? call->reduced : 0) << 19;
    return code;
}

weft_kernel *weft_kernel_for(weft_vm *vm, const weft_kernel_call *call,
                             const weft_kernel_layout *layout, weft_value *miss)
{
    int64_t code = layout_code(call, layout);
    const weft_variant *variant = call->plan->variants;
    while (variant && (variant->code != code || variant->device != call->device))
        variant = variant->next;
    if (WEFT_LIKELY(variant && variant->kernel))
        return variant->kernel;
    *miss = describe_miss(vm, call, 0, 0, variant ? WEFT_FALSE : weft_fixnum(code),
                          describe_layout(vm, call, layout));
    return NULL;
}

void weft_kernel_record(weft_vm *vm, const weft_kernel_call *call, const weft_kernel_layout *layout)
{
    weft_value recording = *weft_kernel_recording(vm);
    weft_value launch = WEFT_LIST(vm, call->plan->program, describe_layout(vm, call, layout),
                                  weft_device_value(vm, call->device),
                                  weft_boolean(weft_device_describe(call->device)->has_f64));
    weft_cdr(recording) = weft_cons(vm, launch, weft_cdr(recording));
}

WEFT_PRIMITIVE(kernel_record, "%kernel-record!", "recording", 1, 1,
               "Note launches in the pair RECORDING, or stop if it is #f. Return the previous one.")
{
    weft_value previous = *weft_kernel_recording(vm);
    *weft_kernel_recording(vm) = argv[0] == WEFT_FALSE ? WEFT_FALSE : weft_arg_pair(vm, argv, 0);
    return previous;
}

WEFT_PRIMITIVE(is_builtin_procedure, "%procedure-builtin?", "procedure", 1, 1,
               "Return whether PROCEDURE comes from one of weft's own libraries.")
{
    return weft_boolean(weft_closure_of(weft_arg_procedure(vm, argv, 0))->code->builtin);
}

WEFT_PRIMITIVE(is_builtin_cell, "%cell-builtin?", "cell", 1, 1,
               "Return whether CELL belongs to one of weft's own libraries.")
{
    const weft_cell *cell = WEFT_AS(weft_cell, weft_arg_object(vm, argv, 0, WEFT_CELL, "a cell"));
    return weft_boolean(!cell->home || cell->home->builtin);
}
