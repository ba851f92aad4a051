/* devices.c: the command's options for devices. */
#include "src/cli/devices.h"

#include "builtins/array/device.h"
#include "builtins/mpi/job.h"
#include "src/port.h"

#include <stdio.h>

static void warn(const char *line)
{
    (void)fprintf(stderr, "%s%s\n", strncmp(line, "weft:", 5) == 0 ? "" : "weft: ", line);
}

static void check(weft_vm *vm, weft_rt_status status, const char *doing)
{
    if (status != WEFT_RT_OK)
        WEFT_RAISE(vm, weft_format(vm, "%s: %s", doing, weft_rt_error()));
}

void weft_devices_start(weft_vm *vm, const weft_options *options)
{
    weft_set_device_warning_handler(warn);
    if (options->trace) {
        int rank = weft_job_place().rank;
        const char *path = rank ? weft_format(vm, "%s.%d", options->trace, rank) : options->trace;
        check(vm, weft_trace_start(path), "--trace");
    }
    if (options->device) {
        weft_device *device = NULL;
        check(vm, weft_device_parse(options->device, &device),
              weft_format(vm, "--device %s", options->device));
        weft_set_current_device(vm, device);
    }
}

void weft_devices_finish(weft_vm *vm)
{
    /* The trace of a run that faults is written too. */
    const char *fault =
        weft_rt_synchronize() == WEFT_RT_OK ? NULL : weft_format(vm, "%s", weft_rt_error());
    weft_rt_status traced = weft_trace_is_on() ? weft_trace_stop() : WEFT_RT_OK;
    if (fault)
        WEFT_RAISE(vm, fault);
    check(vm, traced, "--trace");
    /* The wait may have ended because Ctrl-C stopped a kernel. */
    weft_vm_poll(vm);
}

void weft_devices_list(weft_vm *vm)
{
    weft_device *chosen = NULL;
    const char *warning = NULL;
    if (weft_device_default(&chosen, &warning) != WEFT_RT_OK)
        warning = weft_rt_error();
    if (warning)
        warn(warning);
    for (weft_device_kind kind = 0; kind < WEFT_DEVICE_KIND_COUNT; kind++) {
        for (int index = 0; index < weft_device_count(kind); index++) {
            weft_device *device;
            if (weft_device_get(kind, index, &device) != WEFT_RT_OK) {
                warn(weft_rt_error());
                continue;
            }
            const weft_device_info *info = weft_device_describe(device);
            weft_port_write_text(vm, weft_port_standard(vm, WEFT_STDOUT),
                                 weft_format(vm, "%-9s %s, %d %s, %zu MiB, %s%s\n", info->name,
                                             info->model, info->compute_units,
                                             info->traits.unit_name, info->memory_bytes >> 20,
                                             info->has_f64 ? "f64" : "no f64",
                                             device == chosen ? " (default)" : ""));
        }
    }
}
